// Which version of each remote file we read, and under which key the disk cache has it.
//
// A file's pages are keyed by its URL and version. A *record*, keyed by the URL alone, tells the version last
// seen. The blocks of a folder are keyed by their manifest's version instead: if they have checksums, a later
// run then asks about the manifest and not about every block.
#pragma once

#include <random>

#include "backends/http/options.h"
#include "backends/http/resource.h"

namespace bvpfs {

// For the planner's thread.
class Catalog {
 public:
  // Is given each description that the disk cache should get.
  using Describe = std::function<void(const CacheEntry&)>;

  Catalog(const DiskCache& cache, const RemoteOptions& options, std::string s3_endpoint, Describe describe)
      : cache_(cache),
        options_(options),
        s3_endpoint_(std::move(s3_endpoint)),
        describe_(std::move(describe)) {}

  // Gives the resource its entry, if that takes no request. Returns whether it has one.
  bool recall(Resource& resource) const;
  // What an earlier run saw of the file, if the server's word that it is the same can be believed.
  std::optional<ObservedVersion> last_observed(const Resource& resource) const;
  // Pins the resource to its first observed version. Throws if this shows that its folder has changed.
  void pin(Resource& resource, ObservedVersion observed) const;
  // Of a pinned file that is not a block of a folder.
  CacheEntry record_of(const Resource& resource) const;

  // What the warmed data of the asset at this URL, or this local path, is filed under. Thread-safe.
  std::string cache_name(const Location& location) const { return cache_name(identity_of(location)); }
  static std::string cache_name(const std::string& path) { return DiskCache::key_of(path).substr(0, 16); }

 private:
  std::string identity_of(const Location& location) const;
  CacheEntry block_entry(const Resource& block) const;
  std::optional<ObservedVersion> describe(const CacheEntry& entry) const;
  void pin_block(Resource& block, const ObservedVersion& observed) const;
  void adopt(Resource& resource, const ObservedVersion& observed) const;

  const DiskCache& cache_;
  const RemoteOptions& options_;
  const std::string s3_endpoint_;
  const Describe describe_;
  const uint64_t salt_ = uint64_t{std::random_device()()} << 32 | std::random_device()() | 1;
};

}  // namespace bvpfs
