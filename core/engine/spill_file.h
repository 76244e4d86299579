// The temporary file that holds blocks too large for memory.
#pragma once

#include <memory>

#include "core/base/file.h"
#include "core/base/mutex.h"

namespace bvpfs {

// Thread-safe. It must outlive its extents.
class SpillFile {
 public:
  // The place of one block. Its space goes back to the disk on destruction.
  class Extent {
   public:
    Extent(const File& file, uint64_t start, uint64_t size) : file_(file), start_(start), size_(size) {}
    Extent(const Extent&) = delete;
    ~Extent();

    void write_at(uint64_t offset, Bytes bytes) const { file_.write_at(start_ + offset, bytes); }
    void read_at(uint64_t offset, MutableBytes out) const { file_.read_at(start_ + offset, out); }

   private:
    const File& file_;
    const uint64_t start_;
    const uint64_t size_;
  };

  // Made at the first call.
  const File& file();
  // It takes no space until it is written.
  std::unique_ptr<Extent> allocate(uint64_t size);

 private:
  Mutex mutex_;
  File file_;
  uint64_t end_ GUARDED_BY(mutex_) = 0;
};

}  // namespace bvpfs
