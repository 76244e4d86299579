#include "backends/remote/catalog.h"

#include "core/log.h"

namespace bvpfs {

using Tier = DiskCache::Tier;

std::string Catalog::identity_of(const Location& location) const {
  return location.scheme == "s3" ? s3_endpoint_ + location.identity() : location.identity();
}

CacheEntry Catalog::record_of(const Resource& resource) const {
  return {DiskCache::key_of("record " + identity_of(resource.location())), resource.owner().cache_name,
          resource.sighting};
}

CacheEntry Catalog::block_entry(const Resource& block) const {
  const Sighting& folder = block.manifest->sighting;
  return {DiskCache::key_of(fmt::format("block {} {} {} {} {}", block.manifest->entry->key, folder.modified,
                                        folder.seen, folder.generation, identity_of(block.location()))),
          block.owner().cache_name};
}

// Offline, a warmed version is likelier to be whole than one that was seen later.
std::optional<Sighting> Catalog::describe(const CacheEntry& entry) const {
  const std::optional<Sighting> first = cache_.describe(entry, options_.offline ? Tier::kept : Tier::cached);
  return first ? first : cache_.describe(entry, options_.offline ? Tier::cached : Tier::kept);
}

void Catalog::adopt(Resource& resource, const Sighting& sighting) const {
  const Version& version = sighting.version;
  resource.version->tag = version.tag;
  resource.version->salt = version.salt;
  std::atomic_ref(resource.version->size) = version.size;  // RemoteFolder::size() may be reading it
  resource.sighting = sighting;
  const std::string key =
      resource.manifest ? block_entry(resource).key
                        : DiskCache::key_of(fmt::format("file {} {} {} {}", version.size, version.tag,
                                                        version.salt, identity_of(resource.location())));
  resource.entry = CacheEntry{key, resource.owner().cache_name, {version}};
}

bool Catalog::recall(Resource& resource) const {
  if (resource.entry) return true;
  std::optional<Sighting> known;
  if (resource.version->has_size()) {
    known = Sighting{*resource.version};
  } else if (resource.manifest) {
    if (options_.offline || resource.has_checksums()) known = describe(block_entry(resource));
  } else if (options_.offline) {
    known = describe(record_of(resource));
    const std::optional<Sighting> latest = cache_.describe(record_of(resource), Tier::cached);
    if (known && latest && !latest->version.agrees_with(known->version) && resource.target->holds_manifest) {
      log(Severity::notice, resource.location().name() +
                                ": this is the version that was warmed; the server has had another since");
    }
  }
  if (known) adopt(resource, *known);
  return known.has_value();
}

std::optional<Sighting> Catalog::last_sighting(const Resource& resource) const {
  const std::optional<Sighting> last =
      describe(resource.manifest ? block_entry(resource) : record_of(resource));
  return last && last->version.tag && !last->version.salt ? last : std::nullopt;
}

void Catalog::pin(Resource& resource, Sighting sighting) const {
  if (sighting.version.salt || !sighting.version.tag) sighting.version.salt = salt_;
  if (resource.manifest) return pin_block(resource, sighting);

  resource.opened_at = sighting.seen;
  if (const std::optional<Sighting> last = describe(record_of(resource))) {
    const bool is_same = !last->version.salt && last->version.agrees_with(sighting.version) &&
                         last->modified == sighting.modified;
    const bool may_be_same = !is_same && resource.target->holds_manifest &&
                             resource.owner().expects_replicas && resource.serves_ranges &&
                             last->version.size == sighting.version.size &&
                             resource.owner().versions->tolerates(sighting.version.tag, true);
    if (is_same || may_be_same) sighting = *last;
  }
  adopt(resource, sighting);
  describe_(record_of(resource));
}

void Catalog::pin_block(Resource& block, const Sighting& sighting) const {
  Resource& manifest = *block.manifest;
  if (!block.has_checksums()) {
    // A date in the future is a wrong clock, not a change.
    const auto is_newer_than = [&](int64_t time) {
      return sighting.modified > time && sighting.modified <= sighting.seen;
    };
    const std::optional<Sighting> cached = describe(block_entry(block));
    // The other blocks in the cache may be as old. This run asks about each, but --offline would mix them in.
    if (is_newer_than(manifest.sighting.seen) || (cached && !cached->version.agrees_with(sighting.version))) {
      manifest.sighting.seen = manifest.opened_at;
      ++manifest.sighting.generation;
      describe_(record_of(manifest));
      if (is_newer_than(manifest.opened_at) || options_.keeps_what_is_read)
        throw changed_error(block.location());
    }
  }
  adopt(block, sighting);
}

}  // namespace bvpfs
