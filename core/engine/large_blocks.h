// Blocks that are read in parts, as linear storage: large ones that are stored so, and *giant* ones that were
// first decoded into a temporary file.
#pragma once

#include <map>

#include "core/base/statistics.h"
#include "core/engine/pipeline.h"
#include "core/engine/spill_file.h"
#include "core/volume/piece_checksums.h"

namespace bvpfs {

// How the elements of a block are got at.
enum class Access : uint8_t {
  decode,        // decoded in memory
  local_parts,   // any part can be read at once, with no network
  remote_parts,  // any contiguous part can be fetched
  unprepared,    // too large to decode in memory: prepare() makes it one of the two above
};

// Below this, a read call for each part costs more than keeping the block.
constexpr uint64_t kSmallBlockBytes = kMiB;

// Whether a part of the block needs only its own stored bytes.
inline bool is_read_in_place(const BlockInfo& block) {
  return block.is_linear && !block.is_checked && block.bytes() > kSmallBlockBytes;
}

// The stored bytes of the slices that `part` meets, in such a block.
inline ByteRange slices_of(const BlockInfo& block, const Box& part) {
  return {part.low[2] * block.pitch().slice, part.size()[2] * block.pitch().slice};
}

// Thread-safe.
class LargeBlocks {
 public:
  using Done = std::function<void(const std::exception_ptr&)>;

  LargeBlocks(Pipeline& pipeline, Executor& executor, MemoryPool& memory, Statistics& statistics);

  Access access(const BlockSource& source, const BlockInfo& block) const {
    return block.bytes() <= kSmallBlockBytes ? Access::decode : access_large(source, block);
  }

  // Passes over the whole block once, on another thread, to check it and if need be to decode it into the
  // temporary file. Then calls `done`, with null on success.
  void prepare(const BlockSource& source, const BlockInfo& block, Done done);

  // Copies `part` of a block whose access is local_parts.
  void read(const BlockSource& source, const BlockInfo& block, const Box& part, uint8_t* to, Pitch to_pitch);

  // For a block whose access is remote_parts: what to fetch for the bytes `range`, and those out of it.
  static ByteRange range_to_fetch(const BlockInfo& block, const ByteRange& range);
  Bytes checked(const BlockSource& source, const BlockInfo& block, const ByteRange& range, Bytes fetched);

  // Makes passes fail soon.
  void stop() { is_stopping_ = true; }

 private:
  using Clock = std::chrono::steady_clock;
  using Key = std::pair<const BlockSource*, uint64_t>;
  class WholeLoad;

  // What a pass leaves: the decoded block, or what checks the parts of a linear one.
  struct Prepared {
    std::unique_ptr<SpillFile::Extent> spilled;
    std::optional<PieceChecksums> checksums;
  };
  using PreparedPtr = std::shared_ptr<const Prepared>;

  struct Giant {
    uint64_t bytes = 0;
    PreparedPtr prepared;
    std::vector<Done> waiting;
    Clock::time_point last_used;
    uint64_t bytes_read = 0;  // since it was prepared
    // Until then, another pass would only end with `failure` again.
    Clock::time_point hopeless_until;
    std::exception_ptr failure;
  };

  Access access_large(const BlockSource& source, const BlockInfo& block) const;
  PreparedPtr prepared_for(const BlockSource& source, const BlockInfo& block, uint64_t bytes_read);
  PreparedPtr stream_through(const BlockSource& source, const BlockInfo& block);
  PreparedPtr spill(const BlockInfo& block,
                    const std::function<void(const std::function<void(Bytes)>&)>& produce);
  void conclude(const Key& key, PreparedPtr prepared, const std::exception_ptr& error);
  void check_running() const;
  void make_room(uint64_t bytes);
  void read_in_place(const BlockSource& source, const BlockInfo& block, const Prepared* prepared,
                     uint64_t offset, MutableBytes out);

  Pipeline& pipeline_;
  Executor& executor_;
  MemoryPool& memory_;
  Statistics& statistics_;
  const uint64_t giant_bytes_;
  std::atomic<bool> is_stopping_ = false;
  SpillFile spill_;

  mutable Mutex mutex_;
  mutable std::map<Key, Giant> giants_ GUARDED_BY(mutex_);
};

}  // namespace bvpfs
