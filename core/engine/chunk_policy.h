// Dynamic chunking: the shape of the chunks cut from one volume's leaves.
//
// One number decides it, the edge. Of a leaf that is decoded whole, it is how many slices a chunk keeps; of a
// linear one, it is the edge of a cube. Either way a reader sweeping a plane through the volume needs a layer
// of chunks that thick, and the best edge is the largest whose layer fits in memory.
#pragma once

#include <atomic>

#include "core/engine/chunk.h"
#include "core/engine/reader.h"

namespace bvpfs {

// What the cache makes of one load.
enum class Evidence {
  none,
  thrashing,  // the chunk was evicted before it was fully read, and is wanted again
  tight,      // its neighbour was loaded before, but too long ago for `roomy`
  roomy,      // its neighbour was loaded so recently that chunks of twice the edge would have fitted
};

class ChunkPolicy {
 public:
  // The share of the budget that a layer of chunks may take. The rest is for prefetch and buffers.
  static constexpr double kLayerShare = 0.75;

  ChunkPolicy(const Volume& volume, const ReaderOptions& options, uint64_t budget);

  // Thread-safe.
  uint64_t edge() const { return edge_.load(std::memory_order_relaxed); }
  // The shape of the cells that `leaf` is cut into. `in_rows` means that the reader wants a byte range.
  Vec3 cell(const Block& leaf, Access access, bool in_rows, uint64_t edge) const;

  // Calls of the rest must not overlap.
  void declare(const Sweep& sweep, uint64_t budget);
  // `now` and halved_at() are on the cache's clock. The latter is 0 again after a doubling.
  void observe_load(const ChunkSpec& chunk, const Vec3& cell, Evidence evidence, uint64_t budget,
                    uint64_t now);
  uint64_t halved_at() const { return halved_at_; }
  const std::optional<Vec3>& last_cell() const { return last_cell_; }

 private:
  const Volume& volume_;
  const Chunking chunking_;
  std::atomic<uint64_t> edge_;
  std::optional<Vec3> last_cell_;

  uint64_t halved_at_ = 0;
  unsigned loads_ = 0;
  unsigned thrashing_ = 0;
  unsigned tight_ = 0;
  unsigned roomy_ = 0;
  bool has_just_doubled_ = false;
  unsigned failed_doublings_ = 0;
  uint64_t bytes_until_doubling_ = 0;
};

}  // namespace bvpfs
