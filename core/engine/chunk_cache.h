// The LRU cache of chunks. A chunk is in it from the moment its load is wanted, so that it is decoded once
// however many readers come. Thread-safe.
#pragma once

#include <tsl/robin_map.h>

#include <boost/intrusive/list.hpp>
#include <mutex>
#include <span>

#include "core/engine/chunk_policy.h"

namespace bvpfs {

// A chunk that a read needs, and the part of it.
struct Piece {
  ChunkSpec spec;
  Vec3 cell;           // the shape that it was cut with; the chunk itself is smaller at the end of its leaf
  uint64_t end_slice;  // of the chunk, in the volume
  Copy copy;

  // Set by ChunkCache::look_up().
  enum class Found : uint8_t { ready, loading, absent } found = Found::absent;
  ChunkPtr chunk;
};

class ChunkCache {
 public:
  ChunkCache(MemoryPool& memory, Statistics& statistics);
  ~ChunkCache();

  // For each piece: if its chunk is ready, the caller copies from it. If not, `waiter` is told when its part
  // has been copied; and if it was absent, the caller must see that it is loaded and finish()ed.
  void look_up(std::span<Piece> pieces, Waiter& waiter, ChunkPolicy& policy);

  // Appends to `added` the chunks that were absent, for the caller to load. Returns their bytes.
  uint64_t add_absent(std::span<const Piece> pieces, ChunkPolicy& policy, std::vector<ChunkPtr>& added);

  // Ends a load, and serves those who wait for it. A failure is not remembered.
  void finish(const ChunkPtr& chunk, const std::exception_ptr& error);

  // Runs `action` while no load can be reported to a policy.
  template <class Action>
  auto with_policies(Action action) const {
    const std::lock_guard lock(mutex_);
    return action();
  }

 private:
  struct Key {
    const Block* leaf;
    uint64_t first;  // the linear indexes of two corners
    uint64_t last;

    Key(const Block& block, const Box& box);
    bool operator==(const Key&) const = default;
    uint64_t hash() const;
  };
  struct KeyHash {
    size_t operator()(const Key& key) const noexcept { return key.hash(); }
  };

  // What became of a chunk that was loaded lately. The table forgets on collision, which loses only a hint.
  struct History {
    uint32_t tag = 0;
    enum class Fate : uint8_t { present_or_finished, evicted_unfinished, recycled } fate{};
    uint64_t loaded_at = 0;  // on the clock of bytes_loaded_
  };

  using List = boost::intrusive::list<Chunk>;

  ChunkPtr add(const Key& key, const Piece& piece, ChunkPolicy& policy);
  History* history_of(const Key& key);
  Evidence evidence_of_neighbours(const Piece& piece);
  void touch(Chunk& chunk, uint64_t bytes_read, std::vector<ChunkPtr>& evicted);
  ChunkPtr evict(Chunk& chunk);
  ChunkPtr remove(const Chunk& chunk);
  bool reclaim(uint64_t bytes);

  MemoryPool& memory_;
  Statistics& statistics_;

  mutable std::mutex mutex_;
  tsl::robin_map<Key, ChunkPtr, KeyHash> chunks_;
  List ready_;  // least recently used first
  List spent_;  // fully read, so the kernel or the caller now has those bytes; these go first
  uint64_t spent_bytes_ = 0;
  uint64_t bytes_loaded_ = 0;
  std::vector<History> history_;
};

}  // namespace bvpfs
