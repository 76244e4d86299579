#include "core/base/file_version.h"

#include <xxhash.h>

#include <chrono>
#include <thread>

#include "core/base/error.h"

namespace bvpfs {
namespace {

int64_t nanoseconds(const timespec& time) {
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

uint32_t hash_of(const timespec& time) {
  const int64_t value = nanoseconds(time);
  return static_cast<uint32_t>(XXH3_64bits(&value, sizeof value));
}

uint64_t inode_of(const struct stat& status) {
  const uint64_t parts[] = {status.st_dev, status.st_ino};
  return XXH3_64bits(parts, sizeof parts);
}

// File times move in ticks, so a write in the same tick as the last one would leave no trace.
void wait_for_tick_after(int64_t time) {
  constexpr int64_t kLongestTick = 10'000'000;
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  if (time >= nanoseconds(now) && time <= nanoseconds(now) + kLongestTick) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(kLongestTick));
  }
}

}  // namespace

FileVersion FileVersion::of(const struct stat& status, std::string_view path) {
  if (!S_ISREG(status.st_mode)) fail(Cause::invalid, "{}: not a regular file", path);
  wait_for_tick_after(nanoseconds(status.st_ctim));
  return {static_cast<uint64_t>(status.st_size), inode_of(status), hash_of(status.st_mtim),
          hash_of(status.st_ctim)};
}

bool FileVersion::is_same_file(const struct stat& status) const {
  return size == static_cast<uint64_t>(status.st_size) && inode == inode_of(status);
}

bool FileVersion::is_unchanged(const struct stat& status) const {
  // Deleting a file moves its change time too, but leaves an open one as it was.
  return is_same_file(status) && modified == hash_of(status.st_mtim) &&
         (changed == hash_of(status.st_ctim) || status.st_nlink == 0);
}

}  // namespace bvpfs
