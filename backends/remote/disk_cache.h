// Pages of remote files, kept on disk as they were downloaded.
//
// A remote file is cut into segments of about 2 MiB. Each is a sparse file that holds a Sighting, a checksum
// for each page (zero for one that is absent), and the pages. Nothing is locked or synced: all writers of a
// page write the same bytes, and whatever a crash or a full disk leaves behind fails its checksum. Any fault
// is a miss.
#pragma once

#include <vector>

#include "backends/remote/cache_folder.h"
#include "backends/remote/version.h"
#include "core/store.h"

namespace bvpfs {

// Downloads are whole pages, so they are small.
constexpr uint64_t kCachePageBytes = 4 * kKiB;

// The pages that `range` touches, in a file of `size` bytes.
inline ByteRange whole_pages(const ByteRange& range, uint64_t size) {
  const uint64_t start = range.offset / kCachePageBytes * kCachePageBytes;
  return {start, std::min(round_up(range.offset + range.size, kCachePageBytes), size) - start};
}

struct CacheEntry {
  std::string key;  // from DiskCache::key_of()
  Sighting sighting;
};

// Ranges are whole pages. Thread-safe, but write() is for one thread at a time.
class DiskCache {
 public:
  // With no folder, it holds nothing.
  DiskCache(const std::string& folder, uint64_t limit);

  // A hash, since URLs may hold secrets.
  static std::string key_of(std::string_view identity);

  bool could_hold(uint64_t bytes) const { return folder_ && bytes < limit_ - limit_ / 8; }

  // What was last written under `key`, if that included the start of the file.
  std::optional<Sighting> describe(const std::string& key) const;
  void forget(const std::string& key) const;

  // A flag for each page. Counts as a use.
  std::vector<bool> pages_held(const CacheEntry& entry, const ByteRange& range) const;
  bool read(const CacheEntry& entry, uint64_t offset, MutableBytes out) const;
  void forget(const CacheEntry& entry, const ByteRange& range) const;
  // With no bytes, it writes the description alone.
  bool write(const CacheEntry& entry, uint64_t offset, Bytes bytes);

 private:
  struct Slice;
  static std::vector<Slice> slices_of(const CacheEntry& entry, const ByteRange& range);
  std::optional<File> read_checksums(const CacheEntry& entry, const Slice& slice,
                                     std::vector<uint64_t>& checksums) const;
  void write_slice(const CacheEntry& entry, const Slice& slice, Bytes bytes);

  std::optional<CacheFolder> folder_;
  const uint64_t limit_;
  bool has_warned_ = false;
};

}  // namespace bvpfs
