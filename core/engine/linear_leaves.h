// Leaves that are read in parts, as linear storage: large raw ones, and giant ones that were first decoded
// into a temporary file.
#pragma once

#include <exception>
#include <map>

#include "core/base/file.h"
#include "core/base/memory_pool.h"
#include "core/base/statistics.h"
#include "core/base/workers.h"
#include "core/engine/leaf_reader.h"
#include "core/engine/spill_file.h"
#include "core/sources/bvp/block_graph.h"
#include "core/volume/piece_checksums.h"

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
  void read(const BlockGraph& graph, BlockId id, const Box& part, uint8_t* to, Pitch to_pitch);

  // For a leaf whose access is remote_parts: what to fetch for the bytes `range`, and those out of it.
  static ByteRange range_to_fetch(const BlockGraph& graph, BlockId id, const ByteRange& range);
  Bytes checked(const BlockGraph& graph, BlockId id, const ByteRange& range, Bytes fetched);

  // Makes preparations fail soon.
  void stop() { stopping_ = true; }

 private:
  using Clock = std::chrono::steady_clock;

  // What a pass leaves: the decoded leaf, or what checks the parts of a raw one.
  struct Prepared {
    std::unique_ptr<SpillFile::Extent> spilled;
    std::optional<PieceChecksums> checksums;
  };

  struct Giant {
    std::shared_ptr<const Prepared> prepared;
    std::vector<std::function<void(std::exception_ptr)>> waiting;
    Clock::time_point last_used;
    uint64_t bytes_read = 0;  // since it was prepared
    // Until then, another pass would only end with `failure` again.
    Clock::time_point hopeless_until;
    std::exception_ptr failure;
  };

  static bool needs_pass(const Block& leaf, const MemberInfo& member);
  Access access_large(const BlockGraph& graph, BlockId id) const;
  std::shared_ptr<const Prepared> prepared_for(const BlockGraph& graph, BlockId id, uint64_t bytes_read);
  std::shared_ptr<const Prepared> pass_over(const BlockGraph& graph, BlockId id);
  std::shared_ptr<const Prepared> try_pass(const BlockGraph& graph, BlockId id);
  void make_room(uint64_t bytes);
  void read_in_place(const BlockGraph& graph, BlockId id, const Prepared* prepared, uint64_t offset,
                     MutableBytes out);

  MemoryPool& memory_;
  Statistics& statistics_;
  const uint64_t giant_bytes_;
  std::atomic<bool> stopping_ = false;
  SpillFile spill_;

  mutable std::mutex mutex_;
  std::map<const Block*, Giant> giants_;

  Workers threads_{usable_cores()};
  Workers remote_threads_{256};  // these mostly wait, and a server that is down must delay no other
};

}  // namespace bvpfs
