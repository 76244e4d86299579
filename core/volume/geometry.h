// Where voxels lie in the world. One frame throughout: LPS, in millimetres. Formats convert at the edges.
#pragma once

#include <array>

#include "core/volume/box.h"

namespace bvpfs {

using Real3 = std::array<double, 3>;

// The centre of voxel v is at origin + the sum over axes of v[axis] * step(axis).
struct Geometry {
  Real3 spacing{1, 1, 1};  // positive
  bool spacing_known = false;
  Real3 origin{0, 0, 0};
  // One unit vector an axis. They may be mirrored or sheared.
  std::array<Real3, 3> direction{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};

  Real3 step(int axis) const {
    const Real3& unit = direction[axis];
    return {unit[0] * spacing[axis], unit[1] * spacing[axis], unit[2] * spacing[axis]};
  }

  // The geometry of a level whose voxels each stand for `factor` of these, so that the two overlay.
  Geometry coarsened(const Vec3& factor) const {
    Geometry coarse = *this;
    for (int axis = 0; axis < 3; ++axis) {
      const auto times = static_cast<double>(factor[axis]);
      for (int world = 0; world < 3; ++world) coarse.origin[world] += (times - 1) / 2 * step(axis)[world];
      coarse.spacing[axis] *= times;
    }
    return coarse;
  }

  bool operator==(const Geometry&) const = default;
};

}  // namespace bvpfs
