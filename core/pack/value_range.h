#pragma once

#include <limits>

#include "core/base/bytes.h"
#include "core/volume/voxel_type.h"

namespace bvpfs {

// The least and the greatest of some finite values.
struct ValueRange {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  static ValueRange of(Bytes values, Scalar scalar);

  bool empty() const { return low > high; }
  void include(const ValueRange& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }
};

}  // namespace bvpfs
