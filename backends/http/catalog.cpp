#include "backends/http/catalog.h"

#include "core/base/log.h"

namespace bvpfs {

using Tier = DiskCache::Tier;

std::string Catalog::identity_of(const Location& location) const {
  return location.scheme == "s3" ? s3_endpoint_ + location.identity() : location.identity();
}

CacheEntry Catalog::record_of(const Resource& resource) const {
  return {DiskCache::key_of("record " + identity_of(resource.location())), resource.owner().cache_name,
          resource.observed};
}

CacheEntry Catalog::block_entry(const Resource& block) const {
  const ObservedVersion& folder = block.manifest->observed;
  return {DiskCache::key_of(fmt::format("block {} {} {} {} {}", block.manifest->entry->key, folder.modified,
                                        folder.seen, folder.generation, identity_of(block.location()))),
          block.owner().cache_name};
}

// Offline, a warmed version is likelier to be whole than one that was seen later.
std::optional<ObservedVersion> Catalog::describe(const CacheEntry& entry) const {
  const std::optional<ObservedVersion> first =
      cache_.describe(entry, options_.offline ? Tier::kept : Tier::cached);
  return first ? first : cache_.describe(entry, options_.offline ? Tier::cached : Tier::kept);
}

void Catalog::adopt(Resource& resource, const ObservedVersion& observed) const {
  const Version& version = observed.version;
  resource.version->tag = version.tag;
  resource.version->salt = version.salt;
  std::atomic_ref(resource.version->size) = version.size;  // RemoteFolder::size() may be reading it
  resource.observed = observed;
  const std::string key =
      resource.manifest ? block_entry(resource).key
                        : DiskCache::key_of(fmt::format("file {} {} {} {}", version.size, version.tag,
                                                        version.salt, identity_of(resource.location())));
  resource.entry = CacheEntry{key, resource.owner().cache_name, {version}};
}

bool Catalog::recall(Resource& resource) const {
  if (resource.entry) return true;
  std::optional<ObservedVersion> known;
  if (resource.version->has_size()) {
    known = ObservedVersion{*resource.version};
  } else if (resource.manifest) {
    if (options_.offline || resource.has_checksums()) known = describe(block_entry(resource));
  } else if (options_.offline) {
    known = describe(record_of(resource));
    const std::optional<ObservedVersion> latest = cache_.describe(record_of(resource), Tier::cached);
    if (known && latest && !latest->version.agrees_with(known->version) && resource.target->holds_manifest) {
      log(Severity::notice, resource.location().name() +
                                ": this is the version that was warmed; the server has had another since");
    }
  }
  if (known) adopt(resource, *known);
  return known.has_value();
}

std::optional<ObservedVersion> Catalog::last_observed(const Resource& resource) const {
  const std::optional<ObservedVersion> last =
      describe(resource.manifest ? block_entry(resource) : record_of(resource));
  return last && last->version.tag && !last->version.salt ? last : std::nullopt;
}

void Catalog::pin(Resource& resource, ObservedVersion observed) const {
  if (observed.version.salt || !observed.version.tag) observed.version.salt = salt_;
  if (resource.manifest) return pin_block(resource, observed);

  resource.opened_at = observed.seen;
  if (const std::optional<ObservedVersion> last = describe(record_of(resource))) {
    const bool is_same = !last->version.salt && last->version.agrees_with(observed.version) &&
                         last->modified == observed.modified;
    const bool may_be_same = !is_same && resource.target->holds_manifest &&
                             resource.owner().expects_replicas && resource.serves_ranges &&
                             last->version.size == observed.version.size &&
                             resource.owner().versions->tolerates(observed.version.tag, true);
    if (is_same || may_be_same) observed = *last;
  }
  adopt(resource, observed);
  describe_(record_of(resource));
}

void Catalog::pin_block(Resource& block, const ObservedVersion& observed) const {
  Resource& manifest = *block.manifest;
  if (!block.has_checksums()) {
    // A date in the future is a wrong clock, not a change.
    const auto is_newer_than = [&](int64_t time) {
      return observed.modified > time && observed.modified <= observed.seen;
    };
    const std::optional<ObservedVersion> cached = describe(block_entry(block));
    // The other blocks in the cache may be as old. This run asks about each, but --offline would mix them in.
    if (is_newer_than(manifest.observed.seen) || (cached && !cached->version.agrees_with(observed.version))) {
      manifest.observed.seen = manifest.opened_at;
      ++manifest.observed.generation;
      describe_(record_of(manifest));
      if (is_newer_than(manifest.opened_at) || options_.keeps_what_is_read)
        throw changed_error(block.location());
    }
  }
  adopt(block, observed);
}

}  // namespace bvpfs
