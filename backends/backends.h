// SOURCE to Store.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/http/options.h"
#include "backends/url.h"
#include "core/base/memory_pool.h"
#include "core/base/statistics.h"
#include "core/volume/store.h"

namespace bvpfs {

struct BackendOptions {
  std::vector<std::string> trusted_folders;  // where a local asset's data may lie, besides its own folder
  RemoteOptions remote;
};

// What the stores of one process share. It starts no thread before the first remote source is opened, and
// must outlive its stores. Thread-safe.
class Backends {
 public:
  // Reads all files of credentials.
  Backends(BackendOptions options, MemoryPool& memory, Statistics& statistics);
  ~Backends();

  // `source` is an archive, a folder with a manifest.json, or that file; as a path or a URL.
  // With `expects_replicas`, the disk cache is used for a file of the same size whatever its ETag. If that
  // was wrong, the opening ends with Cause::stale.
  std::shared_ptr<Store> open(const std::string& source, bool expects_replicas = false);

  // For `warm`, and a store of ours that names a URL. Throws unless `bytes` of it can stay in the disk cache
  // at no loss to what is there. `is_all` says that they are the whole asset.
  void check_can_keep(const Store& store, uint64_t bytes, bool is_all);
  // Makes what has been read of it stay. Returns a shell pattern for the files that hold that.
  std::string keep(const Store& store);

  // Fails every pending and later remote read at once, those of open() too, so that shutting down does not
  // wait for the network.
  void abandon();

 private:
  struct Shared;
  std::unique_ptr<Shared> shared_;
};

}  // namespace bvpfs
