// A BlockGraph as the engine sees it: its leaves are the blocks, and its roots the volumes.
#pragma once

#include "core/sources/bvp/block_graph.h"
#include "core/volume/block_source.h"

namespace bvpfs {

class BvpSource final : public BlockSource {
 public:
  BvpSource(std::shared_ptr<Store> store, BlockGraph graph);

  const BlockGraph& graph() const { return graph_; }
  bool is_all_checked() const { return is_all_checked_; }

  Store& store() const override { return *store_; }
  void for_each_block(VolumeId volume, const Box& box, const VisitPlaced& visit) const override;
  bool has_holes(VolumeId volume) const override { return graph_.block(volume).has_holes; }
  // The base of a differential leaf is needed too.
  bool for_each_needed(std::span<const VolumeBox> boxes, const VisitPart& visit) const override;

  LoadPlan plan(const BlockInfo& block, const Box& part) const override;
  uint64_t decode(const BlockInfo& block, const Box& part, Stored stored, MutableBytes out,
                  MemoryPool& memory) const override;
  // A differential leaf is sound if it and its base each are, so no base is read twice.
  LoadPlan plan_check(const BlockInfo& block) const override;
  void check(const BlockInfo& block, Stored stored, bool decodes, MemoryPool& memory) const override;

  MemberRead linear_read(const BlockInfo& block, const ByteRange& bytes) const override;
  void stream(const BlockInfo& block, MemoryPool& memory,
              const std::function<void(Bytes)>& sink) const override;

 private:
  // What the store says of a leaf's member, kept since every read needs it.
  struct Storage {
    bool is_remote : 1;
    bool is_checked : 1;
    bool is_seekable : 1;
  };

  BlockInfo describe(BlockId id) const;

  const std::shared_ptr<Store> store_;
  const BlockGraph graph_;
  std::vector<Storage> storage_;
  bool is_all_checked_ = true;
};

}  // namespace bvpfs
