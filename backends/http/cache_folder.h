// The folder of the disk cache: private, and kept within its limit by all the processes that use it.
//
// They share a running total in one small file, so nothing is listed until the total passes the limit. Then
// the files are measured and the least recently used go. A crash can only leave the total too high.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "core/base/file.h"

namespace bvpfs {

class CacheFolder {
 public:
  // The endings of the files that count. Only the first kind is evicted.
  static constexpr std::string_view kCached = ".pages";
  static constexpr std::string_view kKept = ".kept";

  struct Listed {
    std::pair<int64_t, int64_t> used;
    uint64_t bytes;
    std::string name;

    bool is_kept() const { return name.ends_with(kKept); }
  };

  CacheFolder(std::string parent, uint64_t limit) : parent_(std::move(parent)), limit_(limit) {}

  // Nothing if the file is not there or not ours. Thread-safe.
  std::optional<File> open_existing(const std::string& name, int access) const;
  void remove(const std::string& name) const;
  bool rename(const std::string& from, const std::string& to) const;
  std::vector<Listed> list() const;  // the least recently used first
  std::string path() const;
  void sync() const;

  // These throw if there is no room or the folder is unusable. For one thread at a time.
  File open_to_write(const std::string& name) const;
  void reserve(uint64_t bytes);

 private:
  void create() const;
  // Replaces the total with change(total). An unknown total is past any limit.
  template <class Change>
  uint64_t update_total(Change change) const;
  // Returns what is left, which may be too much.
  uint64_t shrink_to_fit(uint64_t bytes) const;
  uint64_t missing_free_space(uint64_t bytes) const;

  const std::string parent_;
  const uint64_t limit_;
  uint64_t reserved_ = 0;                             // counted in the total, and not yet written
  std::chrono::steady_clock::time_point full_until_;  // when listing it again is worth a try
};

}  // namespace bvpfs
