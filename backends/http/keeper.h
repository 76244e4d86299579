// Makes what `warm` has read stay in the disk cache.
#pragma once

#include "backends/http/cache_writer.h"
#include "backends/http/catalog.h"
#include "backends/http/sender.h"

namespace bvpfs {

// Thread-safe, but for note(). Requires RemoteOptions::keeps_what_is_read.
class Keeper {
 public:
  Keeper(const DiskCache& cache, const Catalog& catalog, CacheWriter& writer, Sender& sender,
         TaskThread& planner)
      : cache_(cache), catalog_(catalog), writer_(writer), sender_(sender), planner_(planner) {}

  // For the planner's thread, as a read is served.
  void note(const FileRead& read);

  // As in Backends.
  void check_can_keep(const Owner& asset, uint64_t bytes, bool is_all);
  std::string keep(const Owner& asset);

 private:
  std::optional<std::pair<ObservedVersion, ObservedVersion>> superseded(const KeepList& list) const;

  const DiskCache& cache_;
  const Catalog& catalog_;
  CacheWriter& writer_;
  Sender& sender_;
  TaskThread& planner_;
};

}  // namespace bvpfs
