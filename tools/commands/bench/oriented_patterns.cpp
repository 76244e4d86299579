// The patterns of "Dynamic Chunking for Out-of-Core Volume Visualization Applications" (Lipsa, Bergeron,
// Sparr and Laramee). Positions are in fixed point, so that every machine picks the same voxels.
#include <cmath>
#include <numbers>
#include <vector>

#include "tools/commands/bench/pattern.h"

namespace bvpfs::bench {
namespace {

constexpr int kFractionBits = 16;
constexpr int64_t kOne = int64_t{1} << kFractionBits;
constexpr double kRayBankDegrees = 20;

using Fixed3 = std::array<int64_t, 3>;

int64_t to_fixed(double value) {
  return std::llround(value * kOne);
}
Fixed3 to_fixed(const Real3& vector) {
  return {to_fixed(vector[0]), to_fixed(vector[1]), to_fixed(vector[2])};
}

// The axes x, y and z of a cube that is turned by a bank about z, a pitch about x and a heading about y.
// The headings are 0, 30 ... 330 degrees and the pitches -90, -60 ... 90.
std::array<Real3, 3> turned_axes(uint64_t orientation, double bank) {
  // 12 and 7 share no factor, so the remainders name each of the 84 pairs once.
  const auto heading = static_cast<double>(orientation * 5 % 12 * 30);
  const auto pitch = static_cast<double>((orientation * 2 + 4) % 7 * 30) - 90;

  std::array<Real3, 3> axes = Geometry{}.direction;
  const auto turn = [&](int from, int towards, double degrees) {
    const double cosine = std::cos(degrees * std::numbers::pi / 180);
    const double sine = std::sin(degrees * std::numbers::pi / 180);
    for (Real3& axis : axes) {
      const Real3 before = axis;
      axis[from] = cosine * before[from] - sine * before[towards];
      axis[towards] = sine * before[from] + cosine * before[towards];
    }
  };
  turn(0, 1, bank);
  turn(1, 2, pitch);
  turn(2, 0, heading);
  return axes;
}

}  // namespace

// A step is a plane. It is scan-converted: for each (u, v), the nearest voxel along w, the axis that the
// normal leans on most.
Walk plan_slicer(const Course& course) {
  const Box region = course.region();
  const Vec3 size = region.size();
  const Real3 normal = turned_axes(course.orientation, 0)[2];
  const Fixed3 n = to_fixed(normal);
  int w = 2;
  for (const int axis : {1, 0}) w = std::abs(n[axis]) > std::abs(n[w]) ? axis : w;
  const int u = w == 0 ? 1 : 0;
  const int v = w == 2 ? 1 : 2;

  int64_t nearest = 0;  // distances along the normal, from the region's low corner
  int64_t farthest = 0;
  for (int axis = 0; axis < 3; ++axis) {
    (n[axis] < 0 ? nearest : farthest) += n[axis] * static_cast<int64_t>(size[axis] - 1);
  }
  const int64_t start = nearest * kOne / n[w] + kOne / 2;  // of w; the half makes truncation round
  const int64_t along_normal = kOne * kOne / n[w];
  const int64_t along_u = -n[u] * kOne / n[w];
  const int64_t along_v = -n[v] * kOne / n[w];

  const auto take = [=](uint64_t first, uint64_t last, Requests& requests) {
    const Vec3 low = region.low;
    const uint64_t width = size[u];
    const uint64_t depth = size[w];
    std::vector<Vec3> line(width);
    for (uint64_t plane = first; plane < last; ++plane) {
      for (uint64_t row = 0; row < size[v]; ++row) {
        int64_t position =
            start + along_normal * static_cast<int64_t>(plane) + along_v * static_cast<int64_t>(row);
        Vec3* end = line.data();
        for (uint64_t column = 0; column < width; ++column, position += along_u) {
          const auto voxel = static_cast<uint64_t>(position >> kFractionBits);  // huge if negative
          if (voxel >= depth) continue;
          Vec3& point = *end++;
          point[u] = low[u] + column;
          point[v] = low[v] + row;
          point[w] = low[w] + voxel;
        }
        if (end != line.data()) requests.samples({line.data(), end}, 1);
      }
    }
  };
  const auto planes = static_cast<uint64_t>((farthest - nearest) / kOne + 1);
  return {planes, size[u] * course.shape.voxel_bytes, take, Sweep{region, normal}};
}

// A step is a ray. Rays run along the turned z, and samples that leave the volume are left out.
Walk plan_rays(const Course& course, uint64_t sample_edge) {
  const std::array<Real3, 3> axes = turned_axes(course.orientation, kRayBankDegrees);
  const Fixed3 across = to_fixed(axes[0]);
  const Fixed3 up = to_fixed(axes[1]);
  const Fixed3 ahead = to_fixed(axes[2]);
  const auto edge = static_cast<int64_t>(course.edge);

  Fixed3 start;  // the low corner of the first sample
  Vec3 corners_end;
  for (int axis = 0; axis < 3; ++axis) {
    start[axis] = static_cast<int64_t>(course.centre[axis]) * kOne -
                  (across[axis] + up[axis] + ahead[axis]) * (edge - 1) / 2 -
                  static_cast<int64_t>(sample_edge - 1) * kOne / 2;
    corners_end[axis] = course.shape.size[axis] - std::min(course.shape.size[axis], sample_edge - 1);
  }

  const auto take = [=](uint64_t first, uint64_t last, Requests& requests) {
    std::vector<Vec3> line(edge);
    for (auto ray = static_cast<int64_t>(first); ray < static_cast<int64_t>(last); ++ray) {
      const auto origin = [&](int axis) {
        return start[axis] + across[axis] * (ray % edge) + up[axis] * (ray / edge);
      };
      const auto voxel = [](int64_t position) { return static_cast<uint64_t>(position >> kFractionBits); };
      int64_t x = origin(0), y = origin(1), z = origin(2);
      Vec3* end = line.data();
      for (int64_t sample = 0; sample < edge; ++sample, x += ahead[0], y += ahead[1], z += ahead[2]) {
        if (voxel(x) < corners_end[0] && voxel(y) < corners_end[1] && voxel(z) < corners_end[2]) {
          *end++ = {voxel(x), voxel(y), voxel(z)};
        }
      }
      if (end != line.data()) requests.samples({line.data(), end}, sample_edge);
    }
  };
  // Each row of rays is a plane, and those planes move along the turned y.
  const uint64_t sample_bytes = sample_edge * sample_edge * sample_edge * course.shape.voxel_bytes;
  return {course.edge * course.edge, course.edge * sample_bytes, take, Sweep{course.region(), axes[1]}};
}

}  // namespace bvpfs::bench
