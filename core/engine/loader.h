// Fills chunks: gets their stored bytes, from disk or the network, and decodes them on all cores.
#pragma once

#include <condition_variable>

#include "core/engine/chunk_cache.h"

namespace bvpfs {

// Thread-safe. Every chunk that is started ends in ChunkCache::finish(), once.
class Loader {
 public:
  // Chunks that need no network, which any number of threads work through together.
  class Batch;

  Loader(ChunkCache& cache, MemoryPool& memory, Statistics& statistics, unsigned threads);
  ~Loader();  // drops prefetch that has not begun, and waits for the rest

  LinearLeaves& linear_leaves() { return linear_leaves_; }

  // Starts chunks that the cache has just added for prefetch.
  void prefetch(std::vector<ChunkPtr> chunks);

  // Starts the absent chunks of `pieces`, and puts those that are loading ahead of prefetch. The caller must
  // help() with the result, if there is one: waking a worker can take longer than a small decode.
  [[nodiscard]] std::shared_ptr<Batch> demand(std::span<const Piece> pieces);
  void help(Batch& batch);
  // Loads one local chunk that nobody has begun. False if there is none.
  bool help() { return local_workers_.help(); }

  // Whether loading the chunk may need the network.
  static bool is_remote(const ChunkSpec& chunk);

 private:
  struct Arrivals;

  void start_slow(const std::vector<ChunkPtr>& chunks, Urgency urgency);
  void fetch_alone(const ChunkPtr& chunk);
  void add_fetches(const ChunkPtr& chunk, std::vector<Fetch>& fetches);
  void receive(const ChunkPtr& chunk, Arrivals& arrivals, size_t which, const Delivery& delivery);
  bool load_next(Batch& batch);
  void load_local(const ChunkPtr& chunk);
  void decode(Chunk& chunk, Bytes stored, Bytes base_stored);
  void finish(const ChunkPtr& chunk, const std::exception_ptr& error);

  ChunkCache& cache_;
  MemoryPool& memory_;
  Statistics& statistics_;
  std::atomic<bool> stopping_ = false;

  // Loads that wait for something other than a worker.
  std::mutex mutex_;
  std::condition_variable none_slow_;
  size_t slow_loads_ = 0;

  LinearLeaves linear_leaves_;
  Workers local_workers_;  // one fewer than the cores, since whoever reads helps
  Workers remote_workers_;
};

}  // namespace bvpfs
