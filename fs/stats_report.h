// The text of .bvpfs/stats.json.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "core/read/reader.h"

namespace bvpfs {

// Thread-safe.
class StatsReport {
 public:
  StatsReport(const Statistics& statistics, const MemoryPool& memory, const Reader& reader)
      : statistics_(statistics), memory_(memory), reader_(reader) {}

  // The volume is listed, under `path`, once it has been read.
  void add_volume(std::string path, const Volume& volume);

  std::string json() const;

 private:
  const Statistics& statistics_;
  const MemoryPool& memory_;
  const Reader& reader_;
  mutable std::mutex mutex_;
  std::vector<std::pair<std::string, const Volume*>> volumes_;
};

}  // namespace bvpfs
