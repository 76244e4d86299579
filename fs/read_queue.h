// Bounds the reads in progress, and so their buffers.
//
// The kernel can do that too, but it would let the reads that wait for one server take every place.
#pragma once

#include <unordered_map>

#include "core/base/executor.h"
#include "core/base/mutex.h"

namespace bvpfs {

// Thread-safe.
class ReadQueue {
 public:
  using Start = std::function<void()>;

  // Whether a read of `volume` may start at once. If not, the result of make_start() is run when it may.
  template <class MakeStart>
  bool admit(const void* volume, MakeStart make_start) {
    const Lock lock(mutex_);
    Reads& reads = volumes_[volume];
    if (!reads.waiting.empty() || !has_room(reads)) {
      reads.waiting.push_back(make_start());
      return false;
    }
    ++reads.running;
    ++running_;
    return true;
  }

  // Call it once for each read that has started. One that waits always has another of its volume running.
  void finish(const void* volume) {
    const Lock lock(mutex_);
    Reads& reads = volumes_[volume];
    --reads.running;
    --running_;
    for (; !reads.waiting.empty() && has_room(reads); reads.waiting.pop_front(), ++reads.running, ++running_)
      Executor::instance().post(Urgency::demand, std::move(reads.waiting.front()));
  }

  // For a read that keeps its place.
  void restart(Start start) { Executor::instance().post(Urgency::demand, std::move(start)); }

 private:
  struct Reads {
    unsigned running = 0;
    std::deque<Start> waiting;
  };

  bool has_room(const Reads& reads) const REQUIRES(mutex_) { return running_ < 64 || reads.running < 2; }

  Mutex mutex_;
  std::unordered_map<const void*, Reads> volumes_ GUARDED_BY(mutex_);
  unsigned running_ GUARDED_BY(mutex_) = 0;
};

}  // namespace bvpfs
