#include "backends/remote/disk_cache.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>

#include "core/error.h"
#include "core/log.h"

namespace bvpfs {
namespace {

struct Header {
  Sighting sighting;
  uint64_t checksum = 0;

  static Header of(const CacheEntry& entry) {
    return {entry.sighting, XXH3_64bits_withSeed(&entry.sighting, sizeof(Sighting),
                                                 XXH3_64bits(entry.key.data(), entry.key.size()))};
  }
  bool operator==(const Header& other) const { return std::memcmp(this, &other, sizeof other) == 0; }
};
static_assert(std::has_unique_object_representations_v<Header>);

// Header and checksums fill one page.
constexpr uint64_t kSegmentPages = (kCachePageBytes - sizeof(Header)) / sizeof(uint64_t);
constexpr uint64_t kSegmentBytes = kSegmentPages * kCachePageBytes;

std::string file_name(const std::string& key, uint64_t segment) {
  return fmt::format("{}-{}{}", key, segment, CacheFolder::kSuffix);
}

bool read_exactly(const File& file, uint64_t offset, void* out, size_t size) {
  return pread(file.descriptor(), out, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
}

// Each depends on the file, its version and the page's place, so no other page can pass for it.
std::vector<uint64_t> checksums_of(const CacheEntry& entry, uint64_t offset, Bytes bytes) {
  const uint64_t seed = Header::of(entry).checksum + offset;
  std::vector<uint64_t> checksums;
  for (uint64_t at = 0; at < bytes.size(); at += kCachePageBytes) {
    const uint64_t parts[] = {seed + at,
                              XXH3_64bits(&bytes[at], std::min(kCachePageBytes, bytes.size() - at))};
    checksums.push_back(XXH3_64bits(parts, sizeof parts) | 1);
  }
  return checksums;
}

}  // namespace

// The part of a range that lies in one segment.
struct DiskCache::Slice {
  std::string file_name;
  ByteRange range;
  uint64_t first_page;  // in the segment
  uint64_t data_at;     // in the segment's file

  uint64_t pages() const { return divide_up(range.size, kCachePageBytes); }
  uint64_t checksums_at() const { return sizeof(Header) + first_page * sizeof(uint64_t); }
};

std::vector<DiskCache::Slice> DiskCache::slices_of(const CacheEntry& entry, const ByteRange& range) {
  std::vector<Slice> slices;
  const uint64_t end = range.offset + range.size;
  uint64_t at = range.offset;
  do {
    const uint64_t start = at / kSegmentBytes * kSegmentBytes;
    const uint64_t pages =
        divide_up(std::min(entry.sighting.version.size - start, kSegmentBytes), kCachePageBytes);
    const uint64_t size = std::min(end, start + kSegmentBytes) - at;
    slices.push_back({file_name(entry.key, at / kSegmentBytes),
                      {at, size},
                      (at - start) / kCachePageBytes,
                      sizeof(Header) + pages * sizeof(uint64_t) + at - start});
    at += size;
  } while (at < end);
  return slices;
}

DiskCache::DiskCache(const std::string& folder, uint64_t limit) : limit_(limit) {
  if (!folder.empty()) folder_.emplace(folder, limit);
}

std::string DiskCache::key_of(std::string_view identity) {
  const XXH128_hash_t hash = XXH3_128bits(identity.data(), identity.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::optional<Sighting> DiskCache::describe(const std::string& key) const {
  const std::optional<File> file =
      folder_ ? folder_->open_existing(file_name(key, 0), O_RDONLY) : std::nullopt;
  Header header;
  if (!file || !read_exactly(*file, 0, &header, sizeof header) ||
      header != Header::of({key, header.sighting}))
    return std::nullopt;
  futimens(file->descriptor(), nullptr);
  return header.sighting;
}

void DiskCache::forget(const std::string& key) const {
  if (folder_) folder_->remove(file_name(key, 0));
}

std::optional<File> DiskCache::read_checksums(const CacheEntry& entry, const Slice& slice,
                                              std::vector<uint64_t>& checksums) const {
  checksums.assign(slice.pages(), 0);
  std::optional<File> file = folder_ ? folder_->open_existing(slice.file_name, O_RDONLY) : std::nullopt;
  uint8_t head[kCachePageBytes];
  const size_t size = checksums.size() * sizeof(uint64_t);
  if (!file || !read_exactly(*file, 0, head, slice.checksums_at() + size) ||
      load<Header>(head) != Header::of(entry))
    return std::nullopt;
  std::copy_n(head + slice.checksums_at(), size, reinterpret_cast<uint8_t*>(checksums.data()));
  return file;
}

std::vector<bool> DiskCache::pages_held(const CacheEntry& entry, const ByteRange& range) const {
  std::vector<bool> held;
  std::vector<uint64_t> checksums;
  for (const Slice& slice : slices_of(entry, range)) {
    if (const std::optional<File> file = read_checksums(entry, slice, checksums))
      futimens(file->descriptor(), nullptr);
    for (const uint64_t checksum : checksums) held.push_back(checksum != 0);
  }
  return held;
}

bool DiskCache::read(const CacheEntry& entry, uint64_t offset, MutableBytes out) const {
  std::vector<uint64_t> checksums;
  for (const Slice& slice : slices_of(entry, {offset, out.size()})) {
    const std::optional<File> file = read_checksums(entry, slice, checksums);
    if (!file) return false;
    const MutableBytes part = out.subspan(slice.range.offset - offset, slice.range.size);
    if (!read_exactly(*file, slice.data_at, part.data(), part.size()) ||
        checksums != checksums_of(entry, slice.range.offset, part)) {
      folder_->remove(slice.file_name);  // its other pages are suspect too, and are better fetched together
      return false;
    }
  }
  return true;
}

void DiskCache::forget(const CacheEntry& entry, const ByteRange& range) const {
  if (!folder_) return;
  // A reader evicts the end of a range that is longer than the cache, before it comes to it.
  for (const Slice& slice : slices_of(entry, {range.offset, std::min(range.size, limit_)})) {
    const bool is_all =
        slice.first_page == 0 && (slice.range.size == kSegmentBytes ||
                                  slice.range.offset + slice.range.size == entry.sighting.version.size);
    const std::optional<File> file =
        is_all ? std::nullopt : folder_->open_existing(slice.file_name, O_WRONLY);
    const std::vector<uint8_t> zeros(slice.pages() * sizeof(uint64_t));
    if (!file || pwrite(file->descriptor(), zeros.data(), zeros.size(),
                        static_cast<off_t>(slice.checksums_at())) != std::ssize(zeros)) {
      folder_->remove(slice.file_name);
    }
  }
}

bool DiskCache::write(const CacheEntry& entry, uint64_t offset, Bytes bytes) {
  if (!folder_) return false;
  try {
    for (const Slice& slice : slices_of(entry, {offset, bytes.size()})) {
      write_slice(entry, slice, bytes.subspan(slice.range.offset - offset, slice.range.size));
    }
    return true;
  } catch (const Error& error) {
    if (!std::exchange(has_warned_, true)) {
      log(Severity::warning,
          fmt::format("cannot write to the disk cache, so data may be downloaded again: {}", error.what()));
    }
    return false;
  }
}

void DiskCache::write_slice(const CacheEntry& entry, const Slice& slice, Bytes bytes) {
  folder_->reserve((slice.pages() + 1) * kCachePageBytes);
  const Header header = Header::of(entry);
  File file = folder_->open_to_write(slice.file_name);
  Header found;
  const bool has_header = read_exactly(file, 0, &found, sizeof found);
  if (!has_header || found != header) {
    if (has_header) {
      folder_->remove(slice.file_name);
      file = folder_->open_to_write(slice.file_name);
    }
    file.write_at(0, {reinterpret_cast<const uint8_t*>(&header), sizeof header});
  }
  const std::vector<uint64_t> checksums = checksums_of(entry, slice.range.offset, bytes);
  file.write_at(slice.data_at, bytes);
  file.write_at(slice.checksums_at(),
                {reinterpret_cast<const uint8_t*>(checksums.data()), checksums.size() * sizeof(uint64_t)});
}

}  // namespace bvpfs
