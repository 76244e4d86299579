#include "core/pack/leaf_table.h"

#include <fmt/core.h>

namespace bvpfs {

std::string member_name(BlockId leaf) {
  return fmt::format("{}/{}", kBlockFolder, leaf);
}

BlockId LeafTable::find(const EncodedLeaf& encoded) const {
  const auto [first, last] = by_checksum_.equal_range(encoded.leaf.checksum);
  for (auto candidate = first; candidate != last; ++candidate) {
    const BlockId id = candidate->second;
    if (leaf(id) == encoded.leaf && text_of(load(id).stored()) == text_of(encoded.stored())) return id;
  }
  return kNone;
}

BlockId LeafTable::add(const EncodedLeaf& encoded, size_t level) {
  const auto id = static_cast<BlockId>(entries_.size());
  Entry entry{encoded.leaf};
  if (level == 0) {
    entry.offset = archive_.add(member_name(id), encoded.stored());
  } else {
    WaitingLevel& waiting = waiting_[level];
    if (waiting.leaves.empty()) waiting.file = output_.scratch_file();
    waiting.file.write_at(waiting.end, encoded.stored());
    entry.scratch = &waiting.file;
    entry.offset = waiting.end;
    waiting.end += encoded.leaf.stored_bytes;
    waiting.leaves.push_back(id);
  }
  by_checksum_.emplace(encoded.leaf.checksum, id);
  const Lock lock(growing_);
  entries_.push_back(entry);
  return id;
}

EncodedLeaf LeafTable::load(BlockId id) const {
  Lock lock(growing_);
  const Entry entry = entries_[id];
  lock.unlock();

  EncodedLeaf encoded{entry.leaf, memory_.allocate(entry.leaf.stored_bytes)};
  if (entry.scratch) {
    entry.scratch->read_at(entry.offset, encoded.buffer.bytes());
  } else {
    archive_.read_back(member_name(id), entry.offset, encoded.buffer.bytes());
  }
  return encoded;
}

void LeafTable::flush_levels() {
  for (; !waiting_.empty(); waiting_.erase(waiting_.begin())) {
    for (const BlockId id : waiting_.begin()->second.leaves) {
      entries_[id].offset = archive_.add(member_name(id), load(id).stored());
      entries_[id].scratch = nullptr;
    }
  }
}

}  // namespace bvpfs
