// Which version of each remote file we read, and under which key the disk cache has it.
//
// A file's pages are keyed by its URL and version. A record keyed by the URL alone tells the version last
// seen, for --offline. The blocks of a folder are keyed by their manifest's version instead, so that a second
// mount asks about the manifest and not about every block.
#pragma once

#include <random>

#include "backends/remote/resource.h"

namespace bvpfs {

// For the planner's thread.
class Catalog {
 public:
  Catalog(const DiskCache& cache, bool offline, std::string s3_endpoint)
      : cache_(cache), offline_(offline), s3_endpoint_(std::move(s3_endpoint)) {}

  // Gives the resource its entry, if that takes no request. Returns whether it has one.
  bool recall(Resource& resource) const;

  // What an earlier process saw of a file that is not a block of a folder, if it had a tag.
  std::optional<Sighting> last_sighting(const Resource& resource) const;

  // Pins the resource to its first sighting. Returns the record to write, if it needs one. Throws if this
  // shows that its folder has changed.
  std::optional<CacheEntry> pin(Resource& resource, Sighting sighting) const;

 private:
  std::string identity_of(const Resource& resource) const;
  std::string record_key(const Resource& resource) const;
  std::string block_key(const Resource& block) const;
  void adopt(Resource& resource, const Sighting& sighting) const;

  const DiskCache& cache_;
  const bool offline_;
  const std::string s3_endpoint_;
  const uint64_t salt_ = uint64_t{std::random_device()()} << 32 | std::random_device()();
};

}  // namespace bvpfs
