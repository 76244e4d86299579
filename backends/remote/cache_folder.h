// The folder of the disk cache: private, and kept within its limit by all the processes that use it.
//
// They share a running total in one small file, so nothing is listed until the total passes the limit. Then
// the files are measured and the least recently used go. A crash can only leave the total too high.
#pragma once

#include <optional>
#include <string>

#include "core/file.h"

namespace bvpfs {

class CacheFolder {
 public:
  static constexpr std::string_view kSuffix = ".pages";  // no other file is ever deleted

  CacheFolder(std::string parent, uint64_t limit) : parent_(std::move(parent)), limit_(limit) {}

  // Nothing if the file is not there or not ours. Thread-safe.
  std::optional<File> open_existing(const std::string& name, int access) const;
  void remove(const std::string& name) const;

  // These throw if there is no room or the folder is unusable. For one thread at a time.
  File open_to_write(const std::string& name) const;
  void reserve(uint64_t bytes);

 private:
  std::string path() const;
  void create() const;
  // Replaces the total with change(total). An unknown total is past any limit.
  template <class Change>
  uint64_t update_total(Change change) const;
  // Returns what is left.
  uint64_t shrink_to_fit(uint64_t bytes) const;
  uint64_t missing_free_space(uint64_t bytes) const;

  const std::string parent_;
  const uint64_t limit_;
  uint64_t reserved_ = 0;  // counted in the total, and not yet written
};

}  // namespace bvpfs
