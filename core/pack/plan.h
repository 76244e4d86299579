// How a volume is cut into levels and blocks.
#pragma once

#include <optional>
#include <vector>

#include "core/codecs/codec.h"
#include "core/volume/volume_info.h"

namespace bvpfs {

struct PackOptions {
  std::optional<Vec3> block;       // in voxels; absent means default_block_shape()
  std::optional<uint64_t> levels;  // at most; absent means until the volume is a thumbnail
  Encoding encoding = Encoding::lz4s;
  Effort effort = Effort::normal;
  bool differential = false;
};

// All sizes are of one frame, in elements.
struct LevelPlan {
  Vec3 size{};
  Vec3 block{};
  uint64_t slab_depth = 0;  // slices held at a time: whole layers of blocks, and whole pairs unless it is all

  Vec3 grid() const {
    return {divide_up(size[0], block[0]), divide_up(size[1], block[1]), divide_up(size[2], block[2])};
  }
  // Cells are numbered x fastest.
  Box cell(uint64_t index) const {
    const Vec3 point = point_at(index, grid());
    return Box::at({point[0] * block[0], point[1] * block[1], point[2] * block[2]}, block)
        .intersect({{}, size});
  }
};

inline Vec3 in_voxels(const Vec3& elements, const Format& format) {
  const Vec3& each = format.element_voxels;
  return {elements[0] * each[0], elements[1] * each[1], elements[2] * each[2]};
}

// For a level of `size` that has `total_bytes` over all its frames. A layer of the blocks
// stays within `max_slab_bytes` if one slice does.
Vec3 default_block_shape(const Vec3& size, uint32_t element_bytes, uint64_t total_bytes,
                         uint64_t max_slab_bytes);

// Full resolution first. Throws if the options do not suit the volume, or it is past a limit.
std::vector<LevelPlan> plan_levels(const VolumeInfo& info, const PackOptions& options);

}  // namespace bvpfs
