// Guesses which bytes of a volume will be read next.
//
// Reads that touch or nearly touch make a *run*, and runs that start a constant stride apart, forwards or
// backwards, make a *stream*. A scan is a stream of one long run. Streams belong to volumes and not to file
// handles, because some tools reopen the file for every slice.
#pragma once

#include <array>
#include <deque>
#include <functional>

#include "core/base/mutex.h"
#include "core/volume/volume.h"

namespace bvpfs {

// What looking ahead may cost, in bytes of chunks.
struct Allowance {
  uint64_t bytes = 0;       // loaded ahead of the reader
  uint64_t step_bytes = 0;  // of the file, that can be loaded at a time without passing `bytes` by much
  uint64_t slice_bytes = 0;
};

// The bytes that a reader will want, in order, and how far they have been loaded. Not thread-safe.
class Lookahead {
 public:
  struct Started {
    uint64_t chunk_bytes = 0;   // of the chunks that were not there yet
    uint64_t serves_until = 0;  // the same chunks hold these rows of each later slice, up to this position
  };
  // Starts loading `size` bytes from `position`.
  using Start = std::function<Started(uint64_t position, uint64_t size)>;

  // The reader has come to `reached`. Loads towards `goal`, within the allowance.
  void advance(uint64_t reached, uint64_t goal, const Allowance& allowance, const Start& start);

 private:
  struct Step {
    uint64_t end;
    uint64_t chunk_bytes;
  };

  uint64_t frontier_ = 0;
  // Since this position, every step's chunks have served until that one.
  uint64_t served_from_ = 0;
  uint64_t served_until_ = 0;
  std::deque<Step> unread_;
  uint64_t unread_bytes_ = 0;
};

// Thread-safe.
class Prefetcher {
 public:
  using AllowanceFor = std::function<Allowance(unsigned active_streams)>;

  // Notes a read. If it continues a stream, calls `start` with the byte ranges that should follow, the more
  // of them the longer the stream has held. `start` must not call observe().
  void observe(const Volume& volume, ByteRange read, const AllowanceFor& allowance_for,
               const Lookahead::Start& start);

 private:
  struct Stream {
    const Volume* volume = nullptr;
    uint64_t last_used = 0;
    // The current run.
    uint64_t low = 0;
    uint64_t high = 0;
    uint64_t slack = 0;
    unsigned reads = 0;
    // The runs before it.
    uint64_t runs = 0;
    uint64_t first_low = 0;
    uint64_t run_bytes = 0;
    Lookahead within_run;
    Lookahead across_runs;

    double stride() const;
    bool is_strided() const;
    bool is_sequential() const;
  };

  Stream& stream_for(const Volume& volume, ByteRange read) REQUIRES(mutex_);
  Stream* find_stride(const Volume& volume, ByteRange read) REQUIRES(mutex_);
  static void begin_run(Stream& stream, ByteRange read);
  static void follow_runs(Stream& stream, const Allowance& allowance, const Lookahead::Start& start);

  Mutex mutex_;
  uint64_t clock_ GUARDED_BY(mutex_) = 0;
  std::array<Stream, 32> streams_ GUARDED_BY(mutex_);
};

}  // namespace bvpfs
