// What tells one state of a local file from another.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string_view>

namespace bvpfs {

struct FileVersion {
  uint64_t size = 0;
  uint64_t inode = 0;  // a hash of the device and the inode number
  // A hash of the modification time and of the change time, which no writer can set back, but which chmod, mv
  // and ln move too.
  uint32_t modified = 0;
  uint32_t changed = 0;

  // Throws unless `status` is that of a regular file. If the file has just been written, waits until a
  // further write would get another time.
  static FileVersion of(const struct stat& status, std::string_view path);

  // Whether this is still the same file with the same size, though it may have been written to.
  bool is_same_file(const struct stat& status) const;
  // Whether its bytes are certain to be the same too.
  bool is_unchanged(const struct stat& status) const;
};

}  // namespace bvpfs
