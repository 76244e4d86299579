// Whether the reads of a volume are known to fail. ITK and numpy.fromfile turn a failed read into wrong
// numbers, but they do notice a failed open, so a mount asks this at each one.
#pragma once

#include <chrono>
#include <map>

#include "core/base/mutex.h"
#include "core/volume/volume.h"

namespace bvpfs {

// Each throws the error that the reads would have. Thread-safe.
class Availability {
 public:
  // Never waits for the network. Returns false if it takes confirm() to tell.
  static bool check(const Volume& volume);
  // `bytes` are whole slices. Asks the server unless the disk cache has all that they need.
  void confirm(const Volume& volume, const ByteRange& bytes);

 private:
  using Clock = std::chrono::steady_clock;

  Mutex mutex_;
  // Some tools open a file again for each slice, and looking through a large cache takes a while.
  std::map<std::tuple<const Volume*, uint64_t, uint64_t>, Clock::time_point> cached_until_ GUARDED_BY(mutex_);
};

}  // namespace bvpfs
