#pragma once

#include "core/base/bytes.h"
#include "core/volume/volume_info.h"

namespace bvpfs {

// A volume that is read once from start to end, so that it may be a pipe or exceed memory. Not thread-safe.
class VolumeInput {
 public:
  virtual ~VolumeInput() = default;

  virtual const VolumeInfo& info() const = 0;

  // Fills `slices` with the next whole z slices, laid out as in volume.raw: little-endian, x fastest,
  // components interleaved, one frame after another. Throws if the input ends early, or if reading the last
  // slice shows that it is damaged.
  virtual void read_slices(MutableBytes slices) = 0;
};

}  // namespace bvpfs
