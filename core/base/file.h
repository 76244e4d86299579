// A file descriptor that closes itself, and transfers that are whole or throw.
#pragma once

#include <sys/stat.h>
#include <sys/uio.h>

#include <string>
#include <utility>
#include <vector>

#include "core/base/bytes.h"

namespace bvpfs {

// The const methods are thread-safe.
class File {
 public:
  File() = default;
  File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  File(File&& other) noexcept { *this = std::move(other); }
  File& operator=(File&& other) noexcept;
  ~File();

  static File open(const std::string& path, int flags, mode_t mode = 0666);
  // A nameless file under $TMPDIR, or /var/tmp since /tmp may be memory.
  static File temporary();

  int descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }  // for messages
  struct stat status() const;
  // How much must be freed before we may write `bytes` to its disk. The last 256 MiB, or 2% of a small disk,
  // are left to programs that need them more.
  uint64_t missing_space(uint64_t bytes) const;
  void require_space(uint64_t bytes) const;  // throws if any is missing

  void read_at(uint64_t offset, MutableBytes out) const;
  void write_at(uint64_t offset, Bytes data) const;
  size_t read(MutableBytes out);  // less than asked only at the end of the file
  void write(Bytes data);
  void write(std::span<const Bytes> parts);

 private:
  int descriptor_ = -1;
  std::string name_;
};

std::vector<iovec> as_iovecs(std::span<const Bytes> parts);

// Never closed.
File& standard_output();

// The contents of a small file. Throws if it has more than `max_bytes`.
std::string read_file(const std::string& path, uint64_t max_bytes);

}  // namespace bvpfs
