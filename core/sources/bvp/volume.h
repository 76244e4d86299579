// One resolution of one modality: which leaves meet a box.
#pragma once

#include <memory>

#include "core/sources/bvp/block_graph.h"
#include "core/volume/volume_info.h"

namespace bvpfs {

// Coordinates are in elements (see Format). The frames of an animation are stacked along z, as in
// volume.raw. A Volume keeps its graph and store alive. Immutable and so thread-safe.
class Volume {
 public:
  Volume(VolumeInfo info, std::shared_ptr<const BlockGraph> graph, BlockId root, const Vec3& factor)
      : info_(std::move(info)), graph_(std::move(graph)), root_(root), factor_(factor) {}

  const VolumeInfo& info() const { return info_; }
  const Vec3& factor() const { return factor_; }  // full-resolution voxels to one of these, along each axis
  const Vec3& size() const { return graph_->block(root_).size; }
  uint32_t element_bytes() const { return info_.format.element_bytes; }
  const BlockGraph& graph() const { return *graph_; }
  BlockId root() const { return root_; }

  // Calls visit(BlockId, const Vec3& position) for each placed leaf that meets `box`. The rest is zeros.
  template <class Visit>
  void for_each_leaf(const Box& box, Visit&& visit) const {
    graph_->for_each_leaf(root_, box, visit);
  }

 private:
  VolumeInfo info_;
  std::shared_ptr<const BlockGraph> graph_;
  BlockId root_;
  Vec3 factor_;
};

}  // namespace bvpfs
