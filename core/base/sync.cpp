#include "core/base/sync.h"

#include <fcntl.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "core/base/error.h"

namespace bvpfs {
namespace {

// Long enough for a disk's full speed, and whole pages of any size, so that none is written twice.
constexpr uint64_t kStretchBytes = 4 * kMiB;
constexpr long kFuseMagic = 0x65735546;  // in linux/magic.h only from Linux 5.17

// Only a hint: the sync reports any failure. A size of 0 means up to the end.
void start_writeback_of(const File& file, uint64_t offset, uint64_t size) {
  sync_file_range(file.descriptor(), static_cast<off_t>(offset), static_cast<off_t>(size),
                  SYNC_FILE_RANGE_WRITE);
}

}  // namespace

void flush_to_server(const File& file) {
  if (close(dup(file.descriptor())) != 0) fail_errno(file.name());
}

void sync_file(const File& file) {
  if (fsync(file.descriptor()) != 0 && errno != EINVAL && errno != ENOTSUP) fail_errno(file.name());
}

void sync_filesystem(const File& file) {
  if (syncfs(file.descriptor()) != 0) fail_errno(file.name());
}

bool can_sync_filesystem(const File& file) {
  struct statfs filesystem {};
  return fstatfs(file.descriptor(), &filesystem) == 0 && filesystem.f_type != kFuseMagic;
}

void start_writeback(const File& file) {
  start_writeback_of(file, 0, 0);
}

void append_with_writeback(const File& file, uint64_t offset, Bytes data) {
  file.write_at(offset, data);
  const uint64_t start = offset / kStretchBytes * kStretchBytes;
  const uint64_t end = (offset + data.size()) / kStretchBytes * kStretchBytes;
  if (end > start) start_writeback_of(file, start, end - start);
}

}  // namespace bvpfs
