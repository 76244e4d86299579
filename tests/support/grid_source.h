// A BlockSource that shares nothing with BVP, in the manner of Zarr with Blosc: a regular grid that costs no
// memory a block, blocks that may be absent, and slices that are stored apart behind a table of offsets.
#pragma once

#include "core/engine/pieces.h"
#include "core/volume/block_source.h"
#include "tests/support/memory_store.h"

namespace bvpfs::test {

class GridSource final : public BlockSource {
 public:
  static constexpr char kFill = 7;

  GridSource(const Vec3& size, const Vec3& cell, uint32_t element_bytes, bool is_remote)
      : size_(size), cell_(cell), element_bytes_(element_bytes) {
    files.is_remote = is_remote;
    files.files["manifest.json"];
  }

  // A block's file is the end of each slice, and then the slices with each byte inverted.
  void put(const Vec3& position, const std::string& elements) {
    const BlockInfo block = block_at(position);
    std::string stored;
    for (uint64_t z = 1; z <= block.size[2]; ++z) {
      const uint64_t end = 8 * block.size[2] + z * block.pitch().slice;
      stored.append(reinterpret_cast<const char*>(&end), 8);
    }
    for (const char byte : elements) stored += static_cast<char>(~byte);
    files.files[std::to_string(block.id)] = stored;
    members_[block.id] = files.find(std::to_string(block.id));
  }

  Store& store() const override { return files; }

  void for_each_block(VolumeId, const Box& box, const VisitPlaced& visit) const override {
    for_each_cell(size_, cell_, box, [&](const Box& cell) { visit(block_at(cell.low), cell.low); });
  }

  LoadPlan plan(const BlockInfo& block, const Box& part) const override {
    const Box slices{{0, 0, part.low[2]}, {block.size[0], block.size[1], part.high[2]}};
    const auto member = members_.find(block.id);
    if (member == members_.end())
      return {
          .reads = {{MemoryStore::kAbsent, std::nullopt, kMiB}}, .decoded = slices, .may_be_absent = true};
    const Lock lock(mutex_);
    const auto ends = tables_.find(block.id);
    if (ends == tables_.end())
      return {.reads = {{member->second, ByteRange{0, 8 * block.size[2]}}}, .is_index = true};
    const uint64_t start = part.low[2] == 0 ? 8 * block.size[2] : ends->second[part.low[2] - 1];
    return {{{member->second, ByteRange{start, ends->second[part.high[2] - 1] - start}}}, slices};
  }

  void take_index(const BlockInfo& block, Stored stored) const override {
    std::vector<uint64_t> ends(block.size[2]);
    std::memcpy(ends.data(), stored[0].data(), stored[0].size());
    const Lock lock(mutex_);
    tables_.emplace(block.id, std::move(ends));
  }

  uint64_t decode(const BlockInfo&, const Box&, Stored stored, MutableBytes out, MemoryPool&) const override {
    if (stored.empty()) {
      std::ranges::fill(out, kFill);
      return 0;
    }
    if (stored[0].size() != out.size()) fail(Cause::invalid, "its slices have the wrong size");
    std::ranges::transform(stored[0], out.begin(), std::bit_not());
    return out.size();
  }

  mutable MemoryStore files;

 private:
  BlockInfo block_at(const Vec3& position) const {
    return {.id = linear_index(position, size_),
            .size = Box::at(position, cell_).intersect({{}, size_}).size(),
            .element_bytes = element_bytes_,
            .is_remote = files.is_remote};
  }

  const Vec3 size_;
  const Vec3 cell_;
  const uint32_t element_bytes_;
  std::map<uint64_t, MemberId> members_;
  mutable Mutex mutex_;
  mutable std::map<uint64_t, std::vector<uint64_t>> tables_ GUARDED_BY(mutex_);
};

}  // namespace bvpfs::test
