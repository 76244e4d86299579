// Dynamic chunking: the shape of the chunks cut from one volume's blocks.
//
// One number decides it, the edge. Of a block that is decoded whole, it is how many slices a chunk keeps; of
// a linear one, it is the edge of a cube. Either way a reader sweeping a plane through the volume needs a
// layer of chunks that thick, and the best edge is the largest whose layer fits in memory.
#pragma once

#include <atomic>

#include "core/base/mutex.h"
#include "core/engine/chunk_cache.h"
#include "core/engine/reader.h"

namespace bvpfs {

// Thread-safe.
class ChunkPolicy {
 public:
  // The share of the budget that a layer of chunks may take. The rest is for prefetch and buffers.
  static constexpr double kLayerShare = 0.75;

  ChunkPolicy(const Volume& volume, const ReaderOptions& options, uint64_t budget);

  uint64_t edge() const { return edge_.load(std::memory_order_relaxed); }
  // The shape of the cells that `block` is cut into. `in_rows` means that the reader wants a byte range.
  Vec3 cell(const BlockInfo& block, Access access, bool in_rows, uint64_t edge) const;

  void declare(const Sweep& sweep, uint64_t budget);
  void observe(std::span<const Miss> misses, uint64_t budget);
  std::optional<Vec3> last_cell() const;

 private:
  void observe(const Miss& miss, uint64_t budget) REQUIRES(mutex_);

  const Volume& volume_;
  const Chunking chunking_;
  std::atomic<uint64_t> edge_;

  mutable Mutex mutex_;
  std::optional<Vec3> last_cell_ GUARDED_BY(mutex_);
  uint64_t halved_at_ GUARDED_BY(mutex_) = 0;  // on the cache's clock; 0 again after a doubling
  unsigned loads_ GUARDED_BY(mutex_) = 0;
  unsigned thrashing_ GUARDED_BY(mutex_) = 0;
  unsigned tight_ GUARDED_BY(mutex_) = 0;
  unsigned roomy_ GUARDED_BY(mutex_) = 0;
  bool has_just_doubled_ GUARDED_BY(mutex_) = false;
  unsigned failed_doublings_ GUARDED_BY(mutex_) = 0;
  uint64_t bytes_until_doubling_ GUARDED_BY(mutex_) = 0;
};

}  // namespace bvpfs
