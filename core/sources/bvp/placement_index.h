// Finds the placements of one block that may meet a box.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/volume/box.h"

namespace bvpfs {

using BlockId = uint32_t;

struct Placement {
  Vec3 position{};
  BlockId block = 0;
};

// Placements that lie on a regular grid, as nearly all do, are found by division. Others go into a
// bounding-box tree. Immutable and so thread-safe.
class PlacementIndex {
 public:
  using BoxOf = std::function<Box(const Placement&)>;

  // Requires at least one placement, each inside a parent of `parent_size`. Throws if two overlap.
  PlacementIndex(std::vector<Placement> placements, const Vec3& parent_size, const BoxOf& box_of);

  std::span<const Placement> placements() const { return placements_; }

  // Calls visit(placement) for all that meet `box`, and perhaps a few that are only near it.
  // The box must lie inside the parent, and not be empty.
  template <class Visit>
  void for_each_near(const Box& box, Visit&& visit) const {
    if (cells_.empty()) return descend(box, 0, 0, placements_.size(), visit);
    Vec3 first;
    Vec3 last;
    for (int axis = 0; axis < 3; ++axis) {
      first[axis] = box.low[axis] / cell_size_[axis];
      last[axis] = (box.high[axis] - 1) / cell_size_[axis];
    }
    for (uint64_t z = first[2]; z <= last[2]; ++z) {
      for (uint64_t y = first[1]; y <= last[1]; ++y) {
        const uint32_t* row = &cells_[linear_index({0, y, z}, grid_size_)];
        for (uint64_t x = first[0]; x <= last[0]; ++x) {
          if (row[x] != kEmptyCell) visit(placements_[row[x]]);
        }
      }
    }
  }

 private:
  static constexpr uint32_t kEmptyCell = ~uint32_t{0};
  static constexpr size_t kBucket = 8;

  bool build_grid(const Vec3& parent_size, const BoxOf& box_of);
  void build_tree(size_t node, size_t first, size_t last, const BoxOf& box_of);

  // The tree is implicit: a node covers placements [first, last), and its children halve that range.
  template <class Visit>
  void descend(const Box& box, size_t node, size_t first, size_t last, Visit& visit) const {
    if (!bounds_[node].meets(box)) return;
    if (last - first <= kBucket) {
      for (size_t index = first; index < last; ++index) visit(placements_[index]);
      return;
    }
    descend(box, 2 * node + 1, first, (first + last) / 2, visit);
    descend(box, 2 * node + 2, (first + last) / 2, last, visit);
  }

  std::vector<Placement> placements_;
  Vec3 cell_size_{};
  Vec3 grid_size_{};
  std::vector<uint32_t> cells_;
  std::vector<Box> bounds_;
};

}  // namespace bvpfs
