// One file of the disk cache.
//
// A remote file is cut into segments of about 2 MiB. Each is a sparse file that holds a ObservedVersion, a
// checksum for each page (zero for one that is absent), and the pages. Nothing is locked: all writers of a
// page write the same bytes, and whatever a crash or a full disk leaves behind fails its checksum.
#pragma once

#include <vector>

#include "backends/http/version.h"
#include "core/base/file.h"
#include "core/volume/store.h"

namespace bvpfs {

// Downloads are whole pages, so they are small.
constexpr uint64_t kCachePageBytes = 4 * kKiB;

// The pages that `range` touches, in a file of `size` bytes.
inline ByteRange whole_pages(const ByteRange& range, uint64_t size) {
  const uint64_t start = range.offset / kCachePageBytes * kCachePageBytes;
  return {start, std::min(round_up(range.offset + range.size, kCachePageBytes), size) - start};
}

// One version of a remote file, as the disk cache knows it.
struct CacheEntry {
  std::string key;    // from DiskCache::key_of()
  std::string asset;  // likewise, for the source whose warmed data it would be among
  ObservedVersion observed;
};

// Whole pages that lie in one segment. The entry must outlive it.
class SegmentPart {
 public:
  // An empty range gives one empty part.
  static std::vector<SegmentPart> of(const CacheEntry& entry, const ByteRange& range);
  // What the segment in `file` was written for, if it is sound and has this key.
  static std::optional<ObservedVersion> version_in(const File& file, const std::string& key);

  const CacheEntry& entry() const { return *entry_; }
  const ByteRange& range() const { return range_; }
  uint64_t segment() const;
  uint64_t pages() const { return divide_up(range_.size, kCachePageBytes); }
  SegmentPart whole_segment() const;
  SegmentPart subpart(uint64_t first_page, uint64_t end_page) const;

  // One for each page. Absent if the file is damaged or of another version.
  std::optional<std::vector<uint64_t>> checksums_in(const File& file) const;
  // False unless the pages in `file` have these checksums.
  bool read(const File& file, std::span<const uint64_t> checksums, MutableBytes out) const;
  // The file is empty, or of this entry. These throw.
  void write(const File& file, Bytes bytes) const;
  void erase(const File& file) const;

 private:
  SegmentPart(const CacheEntry& entry, const ByteRange& range) : entry_(&entry), range_(range) {}
  uint64_t checksums_at() const;
  uint64_t data_at() const;
  std::vector<uint64_t> checksums_of(Bytes bytes) const;

  const CacheEntry* entry_;
  ByteRange range_;
};

}  // namespace bvpfs
