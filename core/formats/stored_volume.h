// What each importer makes of its header: the volume, its bytes and their order. Everything after that is
// shared.
#pragma once

#include "core/formats/byte_source.h"
#include "core/formats/import.h"

namespace bvpfs {

enum class Axis : uint8_t { component, x, y, z, time };
using AxisOrder = std::array<Axis, 5>;  // fastest first
constexpr AxisOrder kRawOrder{Axis::component, Axis::x, Axis::y, Axis::z, Axis::time};

struct StoredVolume {
  VolumeInfo info;
  Source data;  // at the first voxel
  bool big_endian = false;
  AxisOrder order = kRawOrder;
  bool ends_with_data = false;  // more bytes would mean that the size was stated wrongly
};

// info.bytes(). Throws if an axis is empty or the size is past the limit.
uint64_t checked_bytes(const VolumeInfo& info);
// Throws unless `components` is a number of components that a voxel may have.
Format checked_format(Scalar scalar, uint64_t components);

// Checks `volume`, and delivers it in the order of volume.raw. Errors in reading will name `place`.
std::unique_ptr<VolumeInput> as_input(StoredVolume volume, const std::string& place);

}  // namespace bvpfs
