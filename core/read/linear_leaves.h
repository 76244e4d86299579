// Leaves that are read in parts, as linear storage: large raw ones, and giant ones that were first decoded
// into a temporary file.
#pragma once

#include <exception>
#include <map>

#include "core/bvp/block_graph.h"
#include "core/file.h"
#include "core/memory_pool.h"
#include "core/read/workers.h"
#include "core/statistics.h"

namespace bvpfs {

// How the elements of a leaf are got at.
enum class Access : uint8_t {
  decode,        // read whole and decoded in memory
  local_parts,   // any part can be read at once, with no network
  remote_parts,  // any contiguous part can be fetched
  unprepared,    // too large to decode in memory: prepare() makes it one of the two above
};

// Thread-safe.
class LinearLeaves {
 public:
  LinearLeaves(MemoryPool& memory, Statistics& statistics);

  Access access(const BlockGraph& graph, BlockId id) const {
    return graph.block(id).layout().bytes() <= kSmallLeafBytes ? Access::decode : access_large(graph, id);
  }

  // Passes over the whole leaf once, on a thread of its own, to check it and if need be to decode it into the
  // temporary file. Then calls `done`, with null on success.
  void prepare(const BlockGraph& graph, BlockId id, std::function<void(std::exception_ptr)> done);

  // Copies `part` of a leaf whose access is local_parts.
  void read(const BlockGraph& graph, BlockId id, const Box& part, uint8_t* to, Pitch to_pitch) const;

  // Makes preparations fail soon.
  void stop() { stopping_ = true; }

 private:
  // Below this, a read call for each part costs more than keeping the leaf.
  static constexpr uint64_t kSmallLeafBytes = kMiB;

  struct Giant {
    bool is_ready = false;
    std::optional<uint64_t> spill_offset;
    std::vector<std::function<void(std::exception_ptr)>> waiting;
  };

  Access access_large(const BlockGraph& graph, BlockId id) const;
  std::optional<uint64_t> spill_offset(const Block& leaf) const;
  void pass_over(const BlockGraph& graph, BlockId id);

  MemoryPool& memory_;
  Statistics& statistics_;
  const uint64_t giant_bytes_;
  std::atomic<bool> stopping_ = false;

  mutable std::mutex mutex_;
  std::map<const Block*, Giant> giants_;
  File spill_;
  uint64_t spill_bytes_ = 0;

  mutable Workers threads_{usable_cores()};
};

}  // namespace bvpfs
