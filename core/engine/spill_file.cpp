#include "core/engine/spill_file.h"

#include <fcntl.h>

namespace bvpfs {

SpillFile::Extent::~Extent() {
  fallocate(file_.descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(start_),
            static_cast<off_t>(size_));
}

const File& SpillFile::file() {
  const Lock lock(mutex_);
  if (file_.descriptor() < 0) file_ = File::temporary();
  return file_;
}

std::unique_ptr<SpillFile::Extent> SpillFile::allocate(uint64_t size) {
  const File& backing = file();
  size = round_up(size, 64 * kKiB);  // so that no block of the disk is shared
  const Lock lock(mutex_);
  return std::make_unique<Extent>(backing, std::exchange(end_, end_ + size), size);
}

}  // namespace bvpfs
