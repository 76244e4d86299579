// Turns byte ranges and boxes of volumes into bytes. One Reader serves every command and every volume.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>

#include "core/base/memory_pool.h"
#include "core/base/statistics.h"
#include "core/engine/block_check.h"
#include "core/engine/gather_list.h"
#include "core/volume/volume.h"

namespace bvpfs {

enum class Chunking {
  adaptive,    // starts as analytical, then follows what the cache sees
  analytical,  // from the geometry, the budget and the declared pattern
  fixed,       // ReaderOptions::fixed_edge
};

struct ReaderOptions {
  Chunking chunking = Chunking::adaptive;
  // Slices kept of a block, or the edge of the cubes cut from a large raw one. 0 means whole blocks, and
  // cubes of 16.
  uint64_t fixed_edge = 0;
  bool prefetch = true;
};

// A plane that will sweep through a region along its normal.
struct Sweep {
  Box region;
  Real3 normal{0, 0, 1};
};

// A chunk, held in memory for as long as `owner` is.
struct ChunkView {
  Box box;                        // the part of the volume that it covers
  const uint8_t* data = nullptr;  // the element at box.low; null for a hole, which is zeros
  Pitch pitch;
  std::shared_ptr<const void> owner;
};

// Thread-safe. Volumes must outlive the Reader, or at least its last use of them, prefetch included.
class Reader {
 public:
  // Called once, with null on success: on a worker, or on the caller's thread before the read returns.
  // It must not throw, or wait for another read.
  using Done = std::function<void(std::exception_ptr)>;

  Reader(const ReaderOptions& options, MemoryPool& memory, Statistics& statistics,
         Executor& executor = Executor::instance());
  ~Reader();

  // Fills `out` from `offset` of the volume's raw file. The range must lie inside it. May decode on the
  // calling thread, but never waits for the network. Given a `gather` list, it may leave parts of `out` to
  // that.
  void read(const Volume& volume, uint64_t offset, MutableBytes out, Done done, GatherList* gather = nullptr);
  // Fills `out` with `box`, densely. The box must lie inside the volume and `out` must have its size.
  void read(const Volume& volume, const Box& box, MutableBytes out, Done done);

  // The same, waiting for the result and throwing its error.
  void read(const Volume& volume, uint64_t offset, MutableBytes out);
  void read(const Volume& volume, const Box& box, MutableBytes out);

  // Passes `box` to `sink` in order, in pieces of whole elements, reading ahead on all cores in bounded
  // memory.
  void stream(const Volume& volume, const Box& box, const std::function<void(Bytes)>& sink);
  // The same, several pieces at a time, for a sink that can gather.
  void stream_parts(const Volume& volume, const Box& box,
                    const std::function<void(std::span<const Bytes>)>& sink);

  // The chunk that holds `point`, for readers of single voxels. Waits for it. Hold only a few at a time.
  ChunkView view(const Volume& volume, const Vec3& point);

  // As find_damage(), within this Reader's budget.
  std::map<uint64_t, std::string> check(const BlockSource& source, std::span<const NeededBlock> blocks,
                                        const CheckOptions& options);

  // Spends a moment of the caller's spare time on decoding ahead. False if there is nothing to decode.
  bool help();

  // Makes reads fail that wait for a pass over a giant block, now and from now on.
  void abandon();

  // Tells the chunk-shape policy how `volume` is about to be read.
  void declare(const Volume& volume, const Sweep& sweep);

  // The shape in elements of the chunk last cut from `volume`, if it has been read.
  std::optional<Vec3> chunk_shape(const Volume& volume) const;

 private:
  class Engine;
  std::unique_ptr<Engine> engine_;
};

}  // namespace bvpfs
