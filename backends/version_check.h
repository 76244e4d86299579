// Who decides whether the files of an asset are still the ones that were opened.
#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "core/base/mutex.h"

namespace bvpfs {

// Times and ETags also move when the bytes do not: chmod, a hard link, another replica of a server. So where
// every read is checked against a checksum, a file that keeps its size is read whatever they say.
// One for each asset. Thread-safe.
class VersionCheck {
 public:
  enum class Mode {
    opening,  // it is not yet known which of these holds
    by_version,
    by_checksum,
  };

  std::atomic<Mode> mode = Mode::opening;
  // Some file has been read in another version than its first.
  std::atomic<bool> has_drifted = false;
  // How many other versions of the file with the index and the manifest have been seen, and how many had been
  // when those two were last found unchanged.
  std::atomic<uint64_t> versions_seen = 0;
  std::atomic<uint64_t> versions_compared = 0;

  bool needs_comparing() const { return versions_compared < versions_seen; }

  // Returns whether a file may be read in `version`, which is not its first, and if so notes that it is.
  bool tolerates(uint64_t version, bool holds_manifest) {
    if (mode == Mode::by_version) return false;
    has_drifted = true;
    if (!holds_manifest) return true;
    const Lock lock(mutex_);
    if (std::find(seen_.begin(), seen_.end(), version) != seen_.end()) return true;
    if (seen_.size() == kMaxVersions) seen_.clear();
    seen_.push_back(version);
    ++versions_seen;
    return true;
  }

 private:
  static constexpr size_t kMaxVersions = 32;

  Mutex mutex_;
  std::vector<uint64_t> seen_ GUARDED_BY(mutex_);
};

}  // namespace bvpfs
