// Checks a manifest's blocks against each other, and turns them into a BlockGraph.
#pragma once

#include <map>

#include "core/sources/bvp/manifest.h"

namespace bvpfs {

// Each block is visited once, however often it is placed. Blocks under no root are left alone.
class GraphBuilder {
 public:
  GraphBuilder(BlockTable table, std::vector<Format> formats);

  // Checks everything under `root`, and returns its format. If `required` is given, it must be that one.
  const Format& add_root(BlockId root, const Format* required = nullptr);

  BlockGraph finish() &&;

 private:
  static constexpr uint16_t kBeingMeasured = 0xFFFF;

  uint16_t measure(BlockId id, uint32_t depth);
  void settle(BlockId id, const Format& format);
  void settle_leaf(BlockId id, const Format& format);
  void settle_placements(BlockId id, const Format& format);
  void refit_overhanging(BlockId id, std::vector<Placement>& placements);
  BlockId unwrapped(BlockId id) const;
  void mark_reused(BlockId id);

  BlockTable table_;
  std::vector<Format> formats_;
  std::vector<uint16_t> heights_;  // 0 until measured
  std::vector<PlacementIndex> indexes_;
  std::map<std::pair<BlockId, Vec3>, BlockId> reshaped_;
};

}  // namespace bvpfs
