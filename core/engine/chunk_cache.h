// The LRU cache of chunks. A chunk is in it from the moment its load is wanted, so that it is decoded once
// however many readers come. Thread-safe.
#pragma once

#include <tsl/robin_map.h>

#include <boost/intrusive/list.hpp>
#include <span>

#include "core/base/mutex.h"
#include "core/engine/chunk.h"

namespace bvpfs {

// A chunk that a read needs, and the part of it.
struct Piece {
  ChunkSpec spec;
  Vec3 cell;           // the shape that it was cut with; the chunk itself is smaller at the end of its block
  uint64_t end_slice;  // of the chunk, in the volume
  Copy copy;

  // Set by ChunkCache::look_up().
  bool is_ready = false;
  ChunkPtr chunk;
};

// What the cache can tell of a chunk that it lacks. Times are in bytes loaded.
struct Miss {
  const Piece* piece;
  uint64_t now;
  // If it was evicted before it was fully read: when it had been loaded.
  std::optional<uint64_t> wasted_load;
  // What was loaded between its neighbours in the block and it, which is the working set at this chunk shape.
  std::optional<double> working_set;
};

class ChunkCache {
 public:
  // Hears of the chunks that are not ready, under the cache's lock.
  class Misses {
   public:
    // Returns the load that will fill a chunk that was absent, and finish() it.
    virtual LoadPtr add(const ChunkPtr& chunk) = 0;
    virtual void join(const LoadPtr& load) = 0;
    // Other threads may see the loads from now on.
    virtual void end_look() = 0;

    std::vector<Miss> absent;

   protected:
    ~Misses() = default;
  };

  ChunkCache(MemoryPool& memory, Statistics& statistics);
  ~ChunkCache();

  // For each piece: if its chunk is ready, the caller copies from it. If not, `waiter` is told when its part
  // has been copied.
  void look_up(std::span<Piece> pieces, Waiter& waiter, Misses& misses);
  // Adds the chunks that are absent. Returns their bytes.
  uint64_t add_absent(std::span<const Piece> pieces, Misses& misses);

  // Ends a load, and serves those who wait for it. A failure is not remembered.
  void finish(const ChunkPtr& chunk, const std::exception_ptr& error);

 private:
  struct Key {
    const BlockSource* source;
    uint64_t block;
    uint64_t first;  // the linear indexes of two corners
    uint64_t last;

    Key(const ChunkSpec& chunk, const Box& box);
    explicit Key(const ChunkSpec& chunk) : Key(chunk, chunk.box) {}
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

  ChunkPtr add(const Key& key, const Piece& piece, Misses& misses) REQUIRES(mutex_);
  History* history_of(const Key& key) REQUIRES(mutex_);
  std::optional<double> working_set(const Piece& piece) REQUIRES(mutex_);
  void touch(Chunk& chunk, uint64_t bytes_read, std::vector<ChunkPtr>& evicted) REQUIRES(mutex_);
  ChunkPtr evict(Chunk& chunk) REQUIRES(mutex_);
  ChunkPtr remove(const Chunk& chunk) REQUIRES(mutex_);
  bool reclaim(uint64_t bytes);

  MemoryPool& memory_;
  Statistics& statistics_;

  Mutex mutex_;
  tsl::robin_map<Key, ChunkPtr, KeyHash> chunks_ GUARDED_BY(mutex_);
  List ready_ GUARDED_BY(mutex_);  // least recently used first
  List spent_
      GUARDED_BY(mutex_);  // fully read, so the kernel or the caller now has those bytes; these go first
  uint64_t spent_bytes_ GUARDED_BY(mutex_) = 0;
  uint64_t bytes_loaded_ GUARDED_BY(mutex_) = 0;
  std::vector<History> history_ GUARDED_BY(mutex_);
};

}  // namespace bvpfs
