// What each importer makes of its header: the volume, its bytes and their order. Everything after that is
// shared.
#pragma once

#include "core/imports/byte_source.h"
#include "core/imports/import.h"

namespace bvpfs {

enum class Axis : uint8_t { component, x, y, z, time };
using AxisOrder = std::array<Axis, 5>;  // fastest first
constexpr AxisOrder kRawOrder{Axis::component, Axis::x, Axis::y, Axis::z, Axis::time};

constexpr Axis space_axis(size_t index) {
  return kRawOrder[1 + index];
}

struct StoredVolume {
  VolumeInfo info;
  Source data;  // at the first voxel
  bool big_endian = false;
  AxisOrder order = kRawOrder;
  bool ends_with_data = false;  // more bytes would mean that the size was stated wrongly
};

// info.bytes(). Throws if an axis is empty or the size is past the limit.
uint64_t checked_bytes(const VolumeInfo& info);

struct StoredAxis {
  Axis axis;
  uint64_t size;
};
// Sets the type, the size and the order from the axes of a file, fastest first. Those left out have length 1.
void set_axes(StoredVolume& volume, Scalar scalar, const std::vector<StoredAxis>& axes);

// Checks `volume`, and delivers it in the order of volume.raw. Errors in reading will name `place`.
std::unique_ptr<VolumeInput> as_input(StoredVolume volume, const std::string& place);

}  // namespace bvpfs
