// Which leaves a box needs, without visiting a block once for each of the places where it is used.
#pragma once

#include <set>

#include "core/sources/bvp/block_graph.h"

namespace bvpfs {

// Remembers what it has visited, from one walk to the next. Not thread-safe.
class LeafWalk {
 public:
  // Is given a leaf and the part of it that is needed. Returns whether to go on.
  using Visit = std::function<bool(BlockId, const Box&)>;

  explicit LeafWalk(const BlockGraph& graph) : graph_(graph), is_all_visited_(graph.block_count()) {}

  // Differential bases are visited too. Returns false if `visit` did.
  bool walk(BlockId id, const Box& part, const Visit& visit) {
    const Block& block = graph_.block(id);
    if (is_all_visited_[id]) return true;
    is_all_visited_[id] = part.size() == block.size;
    if (!is_all_visited_[id] && !visited_parts_.emplace(id, part.low, part.high).second) return true;
    if (block.is_leaf())
      return visit(id, part) && (block.base == kNone || walk(block.base, {{}, block.size}, visit));
    for (const Placement& placement : graph_.placements(id)) {
      const Box inside = part.intersect(Box::at(placement.position, graph_.block(placement.block).size));
      if (!inside.empty() && !walk(placement.block, inside.relative_to(placement.position), visit))
        return false;
    }
    return true;
  }

 private:
  const BlockGraph& graph_;
  std::vector<bool> is_all_visited_;
  std::set<std::tuple<BlockId, Vec3, Vec3>> visited_parts_;
};

}  // namespace bvpfs
