// Fills the chunks that the cache lacks.
#pragma once

#include "core/engine/chunk_cache.h"

namespace bvpfs {

// Thread-safe. Every chunk that it is given ends in ChunkCache::finish(), once.
class ChunkLoader {
 public:
  // The loads for what one look into the cache has missed. Not thread-safe.
  class Loads final : public ChunkCache::Misses {
   public:
    explicit Loads(ChunkLoader& loader) : loader_(loader) {}

    // Chunks of one block that come one after another share a load, so that it is decoded once.
    LoadPtr add(const ChunkPtr& chunk) override;
    void join(const LoadPtr& load) override;

    void end_look() override { may_extend_ = false; }

    void prefetch();  // requires that no block is unprepared
    // The caller must help() with the result, if there is one.
    [[nodiscard]] std::shared_ptr<Pipeline::Batch> demand();

   private:
    ChunkLoader& loader_;
    std::vector<LoadPtr> added_;
    std::vector<LoadPtr> joined_;
    bool may_extend_ = false;  // the last load, which no other thread has seen yet
  };

  ChunkLoader(ChunkCache& cache, Executor& executor, MemoryPool& memory, Statistics& statistics)
      : cache_(cache),
        memory_(memory),
        statistics_(statistics),
        large_blocks_(pipeline_, executor, memory, statistics),
        pipeline_(executor, memory) {}
  ~ChunkLoader() { large_blocks_.stop(); }

  Pipeline& pipeline() { return pipeline_; }
  LargeBlocks& large_blocks() { return large_blocks_; }

 private:
  class ChunkLoad;

  void start_when_prepared(const LoadPtr& load);

  ChunkCache& cache_;
  MemoryPool& memory_;
  Statistics& statistics_;
  LargeBlocks large_blocks_;
  Pipeline pipeline_;  // last, since it waits for the loads that use the others
};

}  // namespace bvpfs
