// Fills the disk cache from a thread of its own, so that no read waits for the disk.
#pragma once

#include "backends/http/resource.h"
#include "backends/http/task_thread.h"

namespace bvpfs {

// For the planner's thread, but for keep() and finish(). Work is done in the order that it is asked for.
class CacheWriter {
 public:
  CacheWriter(DiskCache& cache, TaskThread& planner, MemoryPool& memory)
      : cache_(cache), planner_(planner), memory_(memory) {}

  void describe(const CacheEntry& entry);
  // Until the disk cache has its first `bytes`, later reads find them in the span.
  void write(const std::shared_ptr<Resource>& resource, const std::shared_ptr<Span>& span, uint64_t bytes);
  // The resource lets go of its spool once the cache has all of that.
  void write_spool(const std::shared_ptr<Resource>& resource);
  void forget(const std::shared_ptr<Resource>& resource, const ByteRange& pages);
  // Without a pause then, streaming from a link that is faster than the cache's disk would fill the memory.
  bool is_behind() const { return unwritten_bytes_ > 8 * kMiB; }

  // As DiskCache::keep(). Waits for it.
  void keep(const std::string& asset, const KeepList& list, bool supersedes);
  void finish() { thread_.finish(); }

 private:
  DiskCache& cache_;
  TaskThread& planner_;
  MemoryPool& memory_;
  uint64_t unwritten_bytes_ = 0;
  TaskThread thread_;
};

}  // namespace bvpfs
