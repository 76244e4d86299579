// Ways of reading a volume. Each is defined once, as a list of requests, whatever serves them.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "core/base/trace.h"
#include "core/engine/reader.h"
#include "core/volume/box.h"

namespace bvpfs::bench {

// A volume as its raw file lays it out.
struct Shape {
  Vec3 size{};
  uint64_t voxel_bytes = 1;

  uint64_t bytes() const { return product(size) * voxel_bytes; }
  Pitch pitch() const { return Pitch::dense(size, voxel_bytes); }
  uint64_t offset_of(const Vec3& point) const { return linear_index(point, size) * voxel_bytes; }
};

// What a pattern can ask for.
class Requests {
 public:
  virtual ~Requests() = default;

  // A range that a trace recorded may run past the end of the volume.
  virtual void range(uint64_t offset, uint64_t size) = 0;
  virtual void box(const Box& box) = 0;
  // A line of samples, each a cube of `edge` voxels that has its low corner at one of `corners`.
  virtual void samples(std::span<const Vec3> corners, uint64_t edge) = 0;
};

// One run of a pattern, in steps that threads can share out.
struct Walk {
  uint64_t steps = 0;
  uint64_t largest_request = 0;                                        // in bytes
  std::function<void(uint64_t first, uint64_t last, Requests&)> take;  // thread-safe
  std::optional<Sweep> sweep;                                          // for the analytical policy
};

constexpr uint64_t kOrientations = 84;

// Where a walk goes.
struct Course {
  Shape shape;
  Vec3 centre{};
  uint64_t edge = 0;         // of the region, which the volume may cut short
  uint64_t orientation = 0;  // below kOrientations; the first few are spread over all directions
  uint64_t seed = 0;
  std::span<const TracedRead> trace;  // must outlive the walk

  Box region() const;
};

struct Pattern {
  std::string_view name;
  std::string_view summary;
  Walk (*plan)(const Course& course);
  uint64_t default_edge = 0;
  bool oriented = false;  // it has a run for each orientation
};

std::span<const Pattern> patterns();

// In oriented_patterns.cpp.
Walk plan_slicer(const Course& course);
Walk plan_rays(const Course& course, uint64_t sample_edge);

}  // namespace bvpfs::bench
