// The blocks of an asset, checked and indexed. The graph is indexed node by node and never flattened, since
// a small manifest can describe a petabyte.
#pragma once

#include <memory>
#include <vector>

#include "core/codecs/codec.h"
#include "core/sources/bvp/placement_index.h"
#include "core/volume/store.h"

namespace bvpfs {

constexpr uint32_t kNone = ~uint32_t{0};

// A leaf has data. Any other block is zeros with its placements copied in.
struct Block {
  Vec3 size{};              // in elements
  uint64_t checksum = 0;    // XXH3-64 of the member, if has_checksum
  MemberId member = kNone;  // of a leaf
  uint32_t index = kNone;   // which PlacementIndex holds its placements, if it has any
  BlockId base = kNone;     // of a differential leaf: the leaf that its decoded bytes are XORed with
  uint32_t element_bytes = 0;
  Encoding encoding = Encoding::raw;
  bool has_checksum = false;
  bool has_holes = false;  // some of it is covered by no leaf
  bool reused = false;     // it appears more than once in the asset

  bool is_leaf() const { return member != kNone; }
  BlockLayout layout() const { return {size, element_bytes}; }
};

// Immutable and so thread-safe. Blocks keep the numbers that they have in the manifest; ours come after.
class BlockGraph {
 public:
  BlockGraph(std::vector<Block> blocks, std::vector<PlacementIndex> indexes)
      : blocks_(std::move(blocks)), indexes_(std::move(indexes)) {}

  size_t block_count() const { return blocks_.size(); }
  const Block& block(BlockId id) const { return blocks_[id]; }
  std::span<const Placement> placements(BlockId id) const {
    return blocks_[id].index == kNone ? std::span<const Placement>()
                                      : indexes_[blocks_[id].index].placements();
  }

  // Calls visit(BlockId, const Vec3& position) for each leaf under `id` that meets `box`, when `id` itself
  // lies at `position`.
  template <class Visit>
  void for_each_leaf(BlockId id, const Box& box, Visit& visit, const Vec3& position = {}) const {
    const Block& parent = blocks_[id];
    if (parent.is_leaf()) return visit(id, position);
    if (parent.index == kNone) return;
    const Box inside = box.intersect(Box::at(position, parent.size)).relative_to(position);
    indexes_[parent.index].for_each_near(inside, [&](const Placement& placement) {
      const Block& child = blocks_[placement.block];
      if (!Box::at(placement.position, child.size).meets(inside)) return;
      if (child.is_leaf()) return visit(placement.block, position + placement.position);
      for_each_leaf(placement.block, box, visit, position + placement.position);
    });
  }

 private:
  std::vector<Block> blocks_;
  std::vector<PlacementIndex> indexes_;
};

}  // namespace bvpfs
