// Opens an asset of a shared mount only to those who could read its files themselves.
#pragma once

#include "core/base/mutex.h"
#include "core/volume/store.h"
#include "fs/caller.h"

namespace bvpfs {

// Thread-safe.
class AccessGate {
 public:
  // An absolute path. Until bind(), it goes by what that leads to at the time.
  explicit AccessGate(std::string source);
  ~AccessGate();

  // From now on it goes by the files that were opened, since a link may since have been pointed elsewhere.
  void bind(const std::vector<LocalPath>& files);
  bool admits(const Caller& caller) const;

 private:
  struct Bound;

  const std::string source_;
  mutable Mutex mutex_;
  mutable std::vector<Bound> bound_ GUARDED_BY(mutex_);
};

}  // namespace bvpfs
