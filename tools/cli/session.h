// What every command that reads a SOURCE needs.
#pragma once

#include <list>

#include "backends/backends.h"
#include "core/base/memory_governor.h"
#include "core/engine/reader.h"
#include "core/sources/bvp/asset.h"
#include "tools/cli/session_options.h"

namespace bvpfs {

// Starts threads, so a daemon forks first. Thread-safe.
class Session {
 public:
  explicit Session(const SessionOptions& options);
  ~Session();

  // The asset lives as long as the session.
  const Asset& open(const std::string& source);

  // Makes everything that waits for the network or for a giant block fail, now and from now on.
  void abandon();

  Backends& backends() { return backends_; }
  Reader& reader() { return reader_; }
  MemoryPool& memory() { return memory_; }
  Statistics& statistics() { return statistics_; }

 private:
  Asset open_once(const std::string& source, bool expects_replicas);

  std::vector<TypeOverride> types_;
  Statistics statistics_;
  MemoryPool memory_;
  Backends backends_;
  Mutex mutex_;
  std::list<Asset> assets_ GUARDED_BY(mutex_);
  Reader reader_;
  MemoryGovernor governor_;
};

// A part of an asset, chosen with --modality, --level, --frame and --region.
struct Selection {
  const Volume* volume;
  std::vector<Box> boxes;  // one a frame, in the volume's coordinates; one for all if frames are whole
};
Options selection_options();
// Without --modality or --level, the first of each.
Selection select(const Asset& asset, const Arguments& arguments);

}  // namespace bvpfs
