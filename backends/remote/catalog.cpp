#include "backends/remote/catalog.h"

namespace bvpfs {

std::string Catalog::identity_of(const Resource& resource) const {
  const Location& location = resource.location();
  return location.scheme == "s3" ? s3_endpoint_ + location.identity() : location.identity();
}

std::string Catalog::record_key(const Resource& resource) const {
  return DiskCache::key_of("record " + identity_of(resource));
}

std::string Catalog::block_key(const Resource& block) const {
  const Resource& manifest = *block.manifest;
  return DiskCache::key_of(fmt::format("block {} {} {} {}", manifest.entry->key, manifest.sighting.modified,
                                       manifest.sighting.seen, identity_of(block)));
}

void Catalog::adopt(Resource& resource, const Sighting& sighting) const {
  resource.version->tag = sighting.version.tag;
  std::atomic_ref(resource.version->size) = sighting.version.size;  // RemoteFolder::size() may be reading it
  resource.sighting = sighting;
  const std::string key =
      resource.manifest
          ? block_key(resource)
          : DiskCache::key_of(fmt::format("file {} {} {} {}", sighting.version.size, sighting.version.tag,
                                          sighting.salt, identity_of(resource)));
  resource.entry = CacheEntry{key, {sighting.version}};
}

bool Catalog::recall(Resource& resource) const {
  if (resource.entry) return true;
  std::optional<Sighting> known;
  if (offline_ && !resource.manifest) {
    known = cache_.describe(record_key(resource));
    if (known && resource.version->has_size() && !resource.version->agrees_with(known->version)) return false;
  } else if (resource.version->has_size()) {
    known = Sighting{.version = *resource.version, .salt = resource.version->tag ? 0 : salt_};
  } else if (resource.manifest) {
    known = cache_.describe(block_key(resource));
  }
  if (known) adopt(resource, *known);
  return known.has_value();
}

std::optional<Sighting> Catalog::last_sighting(const Resource& resource) const {
  const std::optional<Sighting> last =
      resource.manifest ? std::nullopt : cache_.describe(record_key(resource));
  return last && last->version.tag ? last : std::nullopt;
}

std::optional<CacheEntry> Catalog::pin(Resource& resource, Sighting sighting) const {
  if (resource.manifest) {
    // A date in the future is a wrong clock, not a change.
    if (sighting.modified > resource.manifest->sighting.seen && sighting.modified <= sighting.seen) {
      cache_.forget(
          record_key(*resource.manifest));  // so the next mount does not use the blocks that we have
      throw changed_error(resource.location());
    }
    adopt(resource, sighting);
    return std::nullopt;
  }
  const std::optional<Sighting> last = last_sighting(resource);
  if (last && last->version.agrees_with(sighting.version) && last->modified == sighting.modified)
    sighting = *last;
  if (!sighting.version.tag) sighting.salt = salt_;
  adopt(resource, sighting);
  return CacheEntry{record_key(resource), sighting};
}

}  // namespace bvpfs
