// The text of .bvpfs/stats.json.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/base/mutex.h"
#include "core/engine/reader.h"
#include "fs/access_gate.h"

namespace bvpfs {

// Thread-safe.
class StatsReport {
 public:
  StatsReport(Statistics& statistics, const MemoryPool& memory, const Reader& reader)
      : statistics_(statistics), memory_(memory), reader_(reader) {}

  // A path is shown only to those whom its gate admits, if it has one.
  // The volume is listed once it has been read.
  void add_volume(std::string path, const Volume& volume, const AccessGate* gate);
  void add_failed_file(const std::string& path, const AccessGate* gate);
  void count_read_error() { statistics_.read_errors += 1; }

  std::string json(const Caller& caller) const;

 private:
  struct Listed {
    std::string path;
    const Volume* volume;
    const AccessGate* gate;
  };

  Statistics& statistics_;
  const MemoryPool& memory_;
  const Reader& reader_;
  mutable Mutex mutex_;
  std::vector<Listed> volumes_ GUARDED_BY(mutex_);
  std::map<std::string, const AccessGate*> failed_files_ GUARDED_BY(mutex_);
};

}  // namespace bvpfs
