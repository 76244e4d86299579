// The next coarser level. Each of its voxels stands for the 2x2x2 that it covers, or fewer at an odd edge.
#pragma once

#include "core/base/bytes.h"
#include "core/volume/voxel_type.h"

namespace bvpfs {

constexpr Vec3 halved(const Vec3& size) {
  return {divide_up(size[0], 2), divide_up(size[1], 2), divide_up(size[2], 2)};
}

enum class Reduction {
  mean,  // of each component. Integers round half to even; NaN is left out unless all are NaN.
  mode,  // of whole voxels. Of equally frequent ones, the first in storage order.
};

// Writes the rows [first_row, last_row) of the dense array `coarse`, which has halved(size), from the dense
// array `fine`. Rows are counted through all slices. Both arrays must be aligned for the type.
void downsample(const uint8_t* fine, const Vec3& size, VoxelType type, Reduction reduction, uint8_t* coarse,
                uint64_t first_row, uint64_t last_row);

}  // namespace bvpfs
