// The distinct leaves of an asset that is being written.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "core/base/memory_pool.h"
#include "core/base/mutex.h"
#include "core/pack/archive_writer.h"
#include "core/sources/bvp/block_graph.h"

namespace bvpfs {

// What the manifest says of a leaf, and the size of its member.
struct Leaf {
  Vec3 size{};  // in elements
  uint32_t format = 0;
  BlockId base = kNone;
  Encoding encoding = Encoding::raw;
  uint64_t stored_bytes = 0;
  uint64_t checksum = 0;

  bool operator==(const Leaf&) const = default;
};

struct EncodedLeaf {
  Leaf leaf;
  Buffer buffer;

  Bytes stored() const { return buffer.bytes().first(leaf.stored_bytes); }
};

std::string member_name(BlockId leaf);

// Leaves are numbered from 0 as they are added. One thread at a time may find, add and flush, while any
// number of others load.
class LeafTable {
 public:
  LeafTable(ArchiveWriter& archive, StagedOutput& output, MemoryPool& memory)
      : archive_(archive), output_(output), memory_(memory) {}

  // The leaf that has the same description and the same bytes, or kNone.
  BlockId find(const EncodedLeaf& encoded) const;
  // Level 0 goes straight to the archive. The others wait in scratch files, so that each level is contiguous.
  BlockId add(const EncodedLeaf& encoded, size_t level);
  EncodedLeaf load(BlockId id) const;
  // Moves the waiting levels to the archive. No thread may be loading.
  void flush_levels();

  size_t size() const { return entries_.size(); }
  const Leaf& leaf(BlockId id) const { return entries_[id].leaf; }

 private:
  struct Entry {
    Leaf leaf;
    const File* scratch = nullptr;  // null once it is in the archive
    uint64_t offset = 0;
  };
  struct WaitingLevel {
    File file;
    uint64_t end = 0;
    std::vector<BlockId> leaves;
  };

  ArchiveWriter& archive_;
  StagedOutput& output_;
  MemoryPool& memory_;
  mutable Mutex growing_;  // held to add to entries_, and by other threads to read it
  std::vector<Entry> entries_;
  std::unordered_multimap<uint64_t, BlockId> by_checksum_;
  std::map<size_t, WaitingLevel> waiting_;
};

}  // namespace bvpfs
