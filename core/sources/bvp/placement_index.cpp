#include "core/sources/bvp/placement_index.h"

#include <algorithm>

#include "core/base/bytes.h"
#include "core/base/error.h"

namespace bvpfs {
namespace {

// On average; boxes of any likely shape have a few dozen. Long strips that nest like the rings of an onion
// are all near each other, and checking every pair would take minutes.
constexpr uint64_t kMaxNeighbours = 500;

}  // namespace

PlacementIndex::PlacementIndex(std::vector<Placement> placements, const Vec3& parent_size,
                               const BoxOf& box_of)
    : placements_(std::move(placements)) {
  if (build_grid(parent_size, box_of)) return;
  cells_ = std::vector<uint32_t>();
  build_tree(0, 0, placements_.size(), box_of);
  uint64_t comparisons = 0;
  for (const Placement& placement : placements_) {
    if (comparisons > kMaxNeighbours * placements_.size()) {
      fail(Cause::invalid, "its placements interlock past the limit of {} neighbours each", kMaxNeighbours);
    }
    const Box box = box_of(placement);
    for_each_near(box, [&](const Placement& other) {
      ++comparisons;
      if (&other == &placement || !box_of(other).meets(box)) return;
      fail(Cause::invalid, "placed blocks {} and {} overlap in {}", placement.block, other.block,
           to_string(box_of(other).intersect(box)));
    });
  }
}

// Succeeds if each placement starts a cell of its own, as large as the largest block; none can then overlap.
bool PlacementIndex::build_grid(const Vec3& parent_size, const BoxOf& box_of) {
  for (const Placement& placement : placements_) {
    const Vec3 size = box_of(placement).size();
    for (int axis = 0; axis < 3; ++axis) cell_size_[axis] = std::max(cell_size_[axis], size[axis]);
  }
  for (int axis = 0; axis < 3; ++axis) grid_size_[axis] = divide_up(parent_size[axis], cell_size_[axis]);
  if (product(grid_size_) > 8 * placements_.size()) return false;

  cells_.assign(product(grid_size_), kEmptyCell);
  for (size_t index = 0; index < placements_.size(); ++index) {
    Vec3 cell;
    for (int axis = 0; axis < 3; ++axis) {
      if (placements_[index].position[axis] % cell_size_[axis] != 0) return false;
      cell[axis] = placements_[index].position[axis] / cell_size_[axis];
    }
    if (std::exchange(cells_[linear_index(cell, grid_size_)], index) != kEmptyCell) return false;
  }
  return true;
}

void PlacementIndex::build_tree(size_t node, size_t first, size_t last, const BoxOf& box_of) {
  Box bounds = box_of(placements_[first]);
  std::array<double, 3> total_length{};
  for (size_t index = first; index < last; ++index) {
    const Box box = box_of(placements_[index]);
    for (int axis = 0; axis < 3; ++axis) {
      bounds.low[axis] = std::min(bounds.low[axis], box.low[axis]);
      bounds.high[axis] = std::max(bounds.high[axis], box.high[axis]);
      total_length[axis] += static_cast<double>(box.size()[axis]);
    }
  }
  if (node >= bounds_.size()) bounds_.resize(node + 1);
  bounds_[node] = bounds;
  if (last - first <= kBucket) return;

  // Halve along the axis that is the most blocks long.
  const auto blocks_along = [&](int axis) {
    return static_cast<double>(bounds.size()[axis]) / total_length[axis];
  };
  int axis = 2;
  for (const int other : {1, 0}) {
    if (blocks_along(other) > blocks_along(axis)) axis = other;
  }
  const size_t middle = (first + last) / 2;
  Placement* const all = placements_.data();
  std::nth_element(all + first, all + middle, all + last, [axis](const Placement& a, const Placement& b) {
    const auto key = [axis](const Vec3& at) {
      return Vec3{at[axis], at[(axis + 1) % 3], at[(axis + 2) % 3]};
    };
    return key(a.position) < key(b.position);
  });
  build_tree(2 * node + 1, first, middle, box_of);
  build_tree(2 * node + 2, middle, last, box_of);
}

}  // namespace bvpfs
