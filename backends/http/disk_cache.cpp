#include "backends/http/disk_cache.h"

#include <fcntl.h>
#include <xxhash.h>

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

// Calls visit(first, end) for each run of the indexes below `count` for which is_in(index) holds.
template <class IsIn, class Visit>
void for_each_run(size_t count, IsIn is_in, Visit visit) {
  for (size_t first = 0, end = 0; first < count; first = ++end) {
    while (end < count && is_in(end)) ++end;
    if (end > first) visit(first, end);
  }
}

struct WantedSegment {
  SegmentPart whole;
  std::vector<bool> pages;
};

std::vector<WantedSegment> segments_of(const KeepList& list) {
  std::vector<WantedSegment> all;
  for (const auto& [key, item] : list.files) {
    std::map<uint64_t, size_t> places;
    const auto add = [&, &entry = item.entry](const ByteRange& range) {
      for (const SegmentPart& part : SegmentPart::of(entry, range)) {
        const SegmentPart whole = part.whole_segment();
        const auto [place, is_new] = places.try_emplace(part.segment(), all.size());
        if (is_new) all.push_back({whole, std::vector<bool>(whole.pages())});
        const auto first =
            static_cast<ptrdiff_t>((part.range().offset - whole.range().offset) / kCachePageBytes);
        std::fill_n(all[place->second].pages.begin() + first, part.pages(), true);
      }
    };
    add({});  // the first segment describes the file
    for (const ByteRange& range : item.ranges) add(range);
  }
  return all;
}

[[noreturn]] void fail_not_held() {
  fail(Cause::io,
       "the disk cache did not keep it all; raise --disk-cache-size, or free some space on its disk");
}

}  // namespace

DiskCache::DiskCache(const std::string& folder, uint64_t limit) : limit_(limit) {
  if (!folder.empty()) folder_.emplace(folder, limit);
}

std::string DiskCache::key_of(std::string_view identity) {
  const XXH128_hash_t hash = XXH3_128bits(identity.data(), identity.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string DiskCache::file_name(const CacheEntry& entry, uint64_t segment, Tier tier) {
  return tier == Tier::kept ? fmt::format("{}-{}-{}{}", entry.asset, entry.key, segment, CacheFolder::kKept)
                            : fmt::format("{}-{}{}", entry.key, segment, CacheFolder::kCached);
}

std::string DiskCache::file_name(const SegmentPart& part, Tier tier) {
  return file_name(part.entry(), part.segment(), tier);
}

std::string DiskCache::kept_files(const std::string& asset) const {
  return fmt::format("{}/{}-*", folder_->path(), asset);
}

std::optional<ObservedVersion> DiskCache::describe(const CacheEntry& entry, Tier tier) const {
  const auto file = folder_ ? folder_->open_existing(file_name(entry, 0, tier), O_RDONLY) : std::nullopt;
  if (!file) return std::nullopt;
  futimens(file->descriptor(), nullptr);
  return SegmentPart::version_in(*file, entry.key);
}

DiskCache::Opened DiskCache::open(const SegmentPart& part, Tier tier) const {
  std::optional<File> file = folder_ ? folder_->open_existing(file_name(part, tier), O_RDONLY) : std::nullopt;
  std::optional<std::vector<uint64_t>> checksums = file ? part.checksums_in(*file) : std::nullopt;
  if (!checksums) return {std::nullopt, std::vector<uint64_t>(part.pages())};
  const Lock lock(mutex_);
  if (const auto ranges = suspect_.find(part.entry().key); tier == Tier::kept && ranges != suspect_.end()) {
    for (const auto& [offset, size] : ranges->second) {
      for (size_t page = 0; page < part.pages(); ++page) {
        if (part.range().offset + page * kCachePageBytes - offset < size) (*checksums)[page] = 0;
      }
    }
  }
  return {std::move(file), std::move(*checksums)};
}

std::vector<bool> DiskCache::pages_held(const CacheEntry& entry, const ByteRange& range) const {
  std::vector<bool> held;
  for (const SegmentPart& part : SegmentPart::of(entry, range)) {
    const Opened kept = open(part, Tier::kept);
    const Opened cached = open(part, Tier::cached);
    if (cached.file) futimens(cached.file->descriptor(), nullptr);
    for (size_t page = 0; page < part.pages(); ++page)
      held.push_back((kept.checksums[page] | cached.checksums[page]) != 0);
  }
  return held;
}

bool DiskCache::read(const CacheEntry& entry, uint64_t offset, MutableBytes out) const {
  return std::ranges::all_of(SegmentPart::of(entry, {offset, out.size()}), [&](const SegmentPart& part) {
    return read(part, out.subspan(part.range().offset - offset, part.range().size));
  });
}

bool DiskCache::read(const SegmentPart& part, MutableBytes out) const {
  std::vector<bool> is_read(part.pages());
  for (const Tier tier : {Tier::kept, Tier::cached}) {
    const Opened opened = open(part, tier);
    for_each_run(
        is_read.size(), [&](size_t page) { return !is_read[page] && opened.checksums[page] != 0; },
        [&](size_t first, size_t end) {
          const SegmentPart run = part.subpart(first, end);
          if (run.read(*opened.file, std::span(opened.checksums).subspan(first, end - first),
                       out.subspan(first * kCachePageBytes, run.range().size))) {
            std::fill_n(is_read.begin() + static_cast<ptrdiff_t>(first), end - first, true);
          } else if (tier == Tier::cached) {
            // Its other pages are suspect too, and are better fetched together.
            folder_->remove(file_name(part, tier));
          }
        });
    if (std::find(is_read.begin(), is_read.end(), false) == is_read.end()) return true;
  }
  return false;
}

void DiskCache::forget(const CacheEntry& entry, const ByteRange& range) const {
  if (!folder_) return;
  if (describe(entry, Tier::kept)) {
    const Lock lock(mutex_);
    suspect_[entry.key].emplace(range.offset, range.size);
  }
  // A reader evicts the end of a range that is longer than the cache, before it comes to it.
  for (const SegmentPart& part : SegmentPart::of(entry, {range.offset, std::min(range.size, limit_)})) {
    const std::string name = file_name(part, Tier::cached);
    const std::optional<File> file =
        part.pages() == part.whole_segment().pages() ? std::nullopt : folder_->open_existing(name, O_WRONLY);
    try {
      file ? part.erase(*file) : folder_->remove(name);
    } catch (const Error&) {
      folder_->remove(name);
    }
  }
}

bool DiskCache::write(const CacheEntry& entry, uint64_t offset, Bytes bytes) {
  if (!folder_) return false;
  try {
    for (const SegmentPart& part : SegmentPart::of(entry, {offset, bytes.size()}))
      write(part, bytes.subspan(part.range().offset - offset, part.range().size), Tier::cached);
    return true;
  } catch (const Error& error) {
    if (!std::exchange(has_warned_, true)) {
      log(Severity::warning,
          fmt::format("cannot write to the disk cache, so data may be downloaded again: {}", error.what()));
    }
    return false;
  }
}

void DiskCache::write(const SegmentPart& part, Bytes bytes, Tier tier) {
  folder_->reserve((part.pages() + 1) * kCachePageBytes);
  const std::string name = file_name(part, tier);
  File file = folder_->open_to_write(name);
  if (!part.checksums_in(file) && file.status().st_size > 0) {
    folder_->remove(name);
    file = folder_->open_to_write(name);
  }
  part.write(file, bytes);
}

void DiskCache::check_room_to_keep(const std::string& asset, uint64_t bytes, bool all_new) const {
  uint64_t others = 0;
  for (const CacheFolder::Listed& file : folder_->list()) {
    if (file.is_kept() && (all_new || !file.name.starts_with(asset))) others += file.bytes;
  }
  if (others + bytes <= limit_) return;
  fail(Cause::invalid,
       "{} will not fit in a disk cache of {}{}; raise --disk-cache-size, or choose a --level or --region",
       format_size(bytes), format_size(limit_),
       others > 0 ? fmt::format(" beside the {} warmed before, {}in {}", format_size(others),
                                all_new ? "its earlier version " : "",
                                all_new ? kept_files(asset)
                                        : fmt::format("{}/*{}", folder_->path(), CacheFolder::kKept))
                  : "");
}

void DiskCache::keep(const std::string& asset, const KeepList& list, bool supersedes) {
  std::vector<WantedSegment> segments = segments_of(list);
  std::set<std::string> names;
  uint64_t bytes = 0;
  for (const auto& [whole, wanted] : segments) {
    const std::vector<bool> held = pages_held(whole.entry(), whole.range());
    if (!std::ranges::equal(wanted, held, std::less_equal())) fail_not_held();
    bytes += std::count(wanted.begin(), wanted.end(), true) * kCachePageBytes;
    names.insert(file_name(whole, Tier::kept));
  }
  check_room_to_keep(asset, bytes, false);

  // Copying takes room, and so may evict what has not been moved yet.
  std::erase_if(segments, [&](const WantedSegment& one) { return move_to_kept(one.whole, one.pages); });
  for (const auto& [whole, wanted] : segments) copy_to_kept(whole, wanted);
  // Until its record changes, the version that was warmed before is the one that is read.
  for (const CacheEntry& record : list.records) {
    write(SegmentPart::of(record, {})[0], {}, Tier::kept);
    names.insert(file_name(record, 0, Tier::kept));
  }
  folder_->sync();
  if (!supersedes) return;
  for (const CacheFolder::Listed& file : folder_->list()) {
    if (file.is_kept() && file.name.starts_with(asset) && !names.contains(file.name))
      folder_->remove(file.name);
  }
}

// Only if it has no other pages, which nobody has checked.
bool DiskCache::move_to_kept(const SegmentPart& segment, const std::vector<bool>& wanted) {
  const Opened cached = open(segment, Tier::cached);
  const auto agree = [](bool is_wanted, uint64_t checksum) { return is_wanted == (checksum != 0); };
  return cached.file && !open(segment, Tier::kept).file &&
         std::ranges::equal(wanted, cached.checksums, agree) &&
         folder_->rename(file_name(segment, Tier::cached), file_name(segment, Tier::kept));
}

void DiskCache::copy_to_kept(const SegmentPart& segment, const std::vector<bool>& wanted) {
  const Opened kept = open(segment, Tier::kept);
  const Opened cached = open(segment, Tier::cached);
  if (!kept.file) write(segment.subpart(0, 0), {}, Tier::kept);
  // A page that is in both was downloaded again because the kept one is damaged.
  for_each_run(
      wanted.size(),
      [&](size_t page) { return wanted[page] && (kept.checksums[page] == 0 || cached.checksums[page] != 0); },
      [&](size_t first, size_t end) {
        const SegmentPart run = segment.subpart(first, end);
        std::vector<uint8_t> bytes(run.range().size);
        if (!read(run, bytes)) fail_not_held();
        write(run, bytes, Tier::kept);
      });
  if (cached.file && std::ranges::equal(wanted, cached.checksums, [](bool is_wanted, uint64_t checksum) {
        return is_wanted || checksum == 0;
      })) {
    folder_->remove(file_name(segment, Tier::cached));
  }
}

}  // namespace bvpfs
