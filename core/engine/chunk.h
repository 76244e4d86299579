// A chunk is a box cut from a block, decoded: the unit that is loaded, cached and copied from.
#pragma once

#include <atomic>
#include <boost/intrusive/list_hook.hpp>
#include <exception>
#include <memory>
#include <vector>

#include "core/engine/large_blocks.h"

namespace bvpfs {

// Which chunk. It names the block and not its place, so that a reused block is cached once.
struct ChunkSpec {
  const BlockSource* source = nullptr;
  BlockInfo block;
  Access access = Access::decode;
  Box box;  // in the block

  uint64_t bytes() const { return product(box.size()) * block.element_bytes; }
  Pitch pitch() const { return Pitch::dense(box.size(), block.element_bytes); }
};

// Whoever wants parts of chunks that are not there yet.
class Waiter {
 public:
  // Called once for each part, after it has been copied or with the reason why it cannot be.
  virtual void part_done(const std::exception_ptr& error) = 0;

 protected:
  ~Waiter() = default;
};

// A part of a chunk, and where it goes.
struct Copy {
  uint8_t* to = nullptr;
  Pitch to_pitch;
  uint64_t from_offset = 0;
  Vec3 extent{};  // bytes, rows, slices

  uint64_t bytes() const { return product(extent); }
};

struct Chunk : boost::intrusive::list_base_hook<> {
  explicit Chunk(const ChunkSpec& its_spec) : spec(its_spec), pitch(spec.pitch()) {}

  void copy_out(const Copy& copy) const {
    copy_rows(copy.to, copy.to_pitch, data.data() + copy.from_offset, pitch, copy.extent);
  }

  // Asks for the first lines of a copy's source. In a short one, memory would be waited for before it
  // streams.
  void warm(const Copy& copy) const {
    for (uint64_t at = 0; at < std::min<uint64_t>(copy.extent[0] * copy.extent[1], 1024); at += 64)
      __builtin_prefetch(data.data() + copy.from_offset + at);
  }

  const ChunkSpec spec;
  const Pitch pitch;
  Buffer data;  // written by its one loader, and constant once the cache calls it ready

  // The rest belongs to the ChunkCache, under its lock.
  enum class State : uint8_t { loading, ready, spent } state = State::loading;
  LoadPtr load;  // while it is loading
  bool recycles = false;
  uint64_t bytes_read = 0;
  std::vector<std::pair<Waiter*, Copy>> waiting;
};

// Holding one keeps the data alive, evicted or not.
using ChunkPtr = std::shared_ptr<Chunk>;

}  // namespace bvpfs
