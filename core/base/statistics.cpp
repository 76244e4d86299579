#include "core/base/statistics.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace bvpfs {

// A bucket is a number's exponent and the three bits after its leading one.
void LatencyHistogram::add(std::chrono::nanoseconds duration) {
  const auto nanoseconds = static_cast<uint64_t>(std::max<int64_t>(duration.count(), 8));
  const int shift = 60 - std::countl_zero(nanoseconds);
  buckets_[shift * 8 + ((nanoseconds >> shift) & 7)] += 1;
}

double LatencyHistogram::percentile_microseconds(double fraction) const {
  uint64_t total = 0;
  for (const Counter& bucket : buckets_) total += bucket.value();
  uint64_t seen = 0;
  for (int index = 0; index < static_cast<int>(buckets_.size()); ++index) {
    seen += buckets_[index].value();
    if (seen > 0 && static_cast<double>(seen) >= fraction * static_cast<double>(total)) {
      return std::ldexp(8.5 + index % 8, index / 8) / 1000;
    }
  }
  return 0;
}

}  // namespace bvpfs
