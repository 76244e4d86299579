#include "backends/http/keeper.h"

#include "core/base/log.h"

namespace bvpfs {

void Keeper::note(const FileRead& read) {
  const Resource& resource = *read.resource;
  KeepList& list = resource.owner().to_keep;
  const auto [item, is_new] = list.files.try_emplace(resource.entry->key, KeepList::Item{*resource.entry});
  if (is_new && !resource.manifest) list.records.push_back(catalog_.record_of(resource));
  if (read.range.size > 0) item->second.ranges.push_back(whole_pages(read.range, resource.version->size));
}

// A version that is kept and the one that has been read in its place, if there is such a pair.
std::optional<std::pair<ObservedVersion, ObservedVersion>> Keeper::superseded(const KeepList& list) const {
  const bool has_folder = list.files.size() > list.records.size();
  for (const CacheEntry& record : list.records) {
    const std::optional<ObservedVersion> kept = cache_.describe(record, DiskCache::Tier::kept);
    if (kept && (has_folder ? *kept != record.observed : kept->version != record.observed.version))
      return std::pair(*kept, record.observed);
  }
  return std::nullopt;
}

void Keeper::check_can_keep(const Owner& asset, uint64_t bytes, bool is_all) {
  const auto versions = superseded(planner_.call([&] { return asset.to_keep; }));
  if (versions && !is_all && versions->first.version.agrees_with(versions->second.version)) {
    fail(Cause::invalid,
         "the server cannot tell whether this is the version that was warmed before; warm all of it, or "
         "delete {}",
         cache_.kept_files(asset.cache_name));
  }
  cache_.check_room_to_keep(asset.cache_name, bytes, versions.has_value());
}

std::string Keeper::keep(const Owner& asset) {
  // A request is concluded a moment after its last bytes are delivered.
  while (!planner_.call([this] {
    return std::ranges::all_of(sender_.lanes(),
                               [](const auto& lane) { return lane.second.window.is_idle(); });
  })) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  const KeepList list = planner_.call([&] { return asset.to_keep; });
  const bool supersedes = superseded(list).has_value();
  writer_.keep(asset.cache_name, list, supersedes);
  if (supersedes) log(Severity::notice, "this replaces what was warmed of an earlier version");
  return cache_.kept_files(asset.cache_name);
}

}  // namespace bvpfs
