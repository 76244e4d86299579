// Pages of remote files, kept on disk as they were downloaded. Any fault is a miss.
//
// Downloads go into *cached* segments, which are evicted. Those that `warm` has checked move on into *kept*
// ones, which nothing else changes or removes.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "backends/http/cache_folder.h"
#include "backends/http/cache_segment.h"
#include "core/base/mutex.h"

namespace bvpfs {

// What one `warm` has read of one asset.
struct KeepList {
  struct Item {
    CacheEntry entry;
    std::vector<ByteRange> ranges;  // whole pages
  };

  std::map<std::string, Item> files;  // by key
  std::vector<CacheEntry> records;    // of the versions of those
};

// Ranges are whole pages. Thread-safe, but write() and keep() are for one thread at a time.
class DiskCache {
 public:
  enum class Tier { kept, cached };

  // With no folder, it holds nothing.
  DiskCache(const std::string& folder, uint64_t limit);

  // A hash, since URLs may hold secrets.
  static std::string key_of(std::string_view identity);
  bool could_hold(uint64_t bytes) const { return folder_ && bytes < limit_ - limit_ / 8; }

  // What was last written under the entry's key, if that included the start of the file.
  std::optional<ObservedVersion> describe(const CacheEntry& entry, Tier tier) const;

  // A flag for each page. Counts as a use.
  std::vector<bool> pages_held(const CacheEntry& entry, const ByteRange& range) const;
  bool read(const CacheEntry& entry, uint64_t offset, MutableBytes out) const;
  void forget(const CacheEntry& entry, const ByteRange& range) const;
  // With no bytes, it writes the description alone.
  bool write(const CacheEntry& entry, uint64_t offset, Bytes bytes);

  // These require a folder. Throws unless `bytes` of `asset` fit beside what is kept of others and, if they
  // are `all_new`, of itself.
  void check_room_to_keep(const std::string& asset, uint64_t bytes, bool all_new) const;
  // Throws if some of it has not stayed in the cache. `supersedes` drops what else is kept of the asset.
  void keep(const std::string& asset, const KeepList& list, bool supersedes);
  // A shell pattern for the files that hold what is kept of `asset`.
  std::string kept_files(const std::string& asset) const;

 private:
  // The checksums are all zero if there is no file.
  struct Opened {
    std::optional<File> file;
    std::vector<uint64_t> checksums;
  };

  static std::string file_name(const CacheEntry& entry, uint64_t segment, Tier tier);
  static std::string file_name(const SegmentPart& part, Tier tier);
  Opened open(const SegmentPart& part, Tier tier) const;
  bool read(const SegmentPart& part, MutableBytes out) const;
  void write(const SegmentPart& part, Bytes bytes, Tier tier);
  bool move_to_kept(const SegmentPart& segment, const std::vector<bool>& wanted);
  void copy_to_kept(const SegmentPart& segment, const std::vector<bool>& wanted);

  std::optional<CacheFolder> folder_;
  const uint64_t limit_;
  bool has_warned_ = false;

  // Kept pages that this process passes over, by key. A kept page may hold an edge of a block that nobody
  // checked.
  mutable Mutex mutex_;
  mutable std::map<std::string, std::set<std::pair<uint64_t, uint64_t>>> suspect_ GUARDED_BY(mutex_);
};

}  // namespace bvpfs
