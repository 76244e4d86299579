// What every command that reads a SOURCE needs, set up from the options that they share.
#pragma once

#include <list>
#include <mutex>

#include "backends/backends.h"
#include "core/base/memory_governor.h"
#include "core/engine/reader.h"
#include "core/sources/bvp/asset.h"
#include "tools/cli/command.h"

namespace bvpfs {

// --cache-size, --chunking, --type and the like, with those of backend_options().
Options source_options();

// In tools/cli/backend_options.cpp: trust, the disk cache, the network and credentials.
Options backend_options();
BackendOptions backend_options_from(const Arguments& arguments, bool keeps_what_is_read = false);

// Starts threads, so a daemon forks first. Thread-safe.
class Session {
 public:
  // The operands are all the sources that the command reads, which decides who is sent its secrets.
  explicit Session(const Arguments& arguments, bool keeps_what_is_read = false);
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
  std::mutex mutex_;
  std::list<Asset> assets_;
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
