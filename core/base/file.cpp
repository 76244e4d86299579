#include "core/base/file.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "core/base/error.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

// Repeats step(bytes done), a read or write call, until `size` bytes are done or it returns 0.
template <class Step>
size_t transfer(const std::string& name, size_t size, Step step) {
  size_t done = 0;
  while (done < size) {
    const ssize_t count = step(done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_errno(name);
    if (count > 0) done += count;
  }
  return done;
}

}  // namespace

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

File File::open(const std::string& path, int flags, mode_t mode) {
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, mode);
  if (descriptor < 0) fail_errno(path);
  return {descriptor, path};
}

File File::temporary() {
  const char* folder = std::getenv("TMPDIR");
  std::string path = std::string(folder && *folder ? folder : "/var/tmp") + "/bvpfs-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) fail_errno("temporary file " + path);
  unlink(path.c_str());
  return {descriptor, "temporary file " + path};
}

struct stat File::status() const {
  struct stat result {};
  if (fstat(descriptor_, &result) != 0) fail_errno(name_);
  return result;
}

uint64_t File::missing_space(uint64_t bytes) const {
  struct statvfs disk {};
  if (fstatvfs(descriptor_, &disk) != 0 || disk.f_blocks == 0) return 0;
  const uint64_t needed = bytes + std::min<uint64_t>(256 * kMiB, disk.f_blocks * disk.f_frsize / 50);
  return needed - std::min<uint64_t>(needed, disk.f_bavail * disk.f_frsize);
}

void File::require_space(uint64_t bytes) const {
  if (const uint64_t missing = missing_space(bytes)) {
    fail(Cause::io, "{}: its disk is {} short of room for {}; free some, or set $TMPDIR to another disk",
         name_, format_size(missing), format_size(bytes));
  }
}

void File::read_at(uint64_t offset, MutableBytes out) const {
  const size_t count = transfer(name_, out.size(), [&](size_t done) {
    return pread(descriptor_, out.data() + done, out.size() - done, static_cast<off_t>(offset + done));
  });
  if (count < out.size()) fail(Cause::invalid, "{}: truncated before byte {}", name_, offset + out.size());
}

void File::write_at(uint64_t offset, Bytes data) const {
  const size_t count = transfer(name_, data.size(), [&](size_t done) {
    return pwrite(descriptor_, data.data() + done, data.size() - done, static_cast<off_t>(offset + done));
  });
  if (count < data.size()) fail(Cause::io, "{}: takes no more data", name_);
}

size_t File::read(MutableBytes out) {
  return transfer(name_, out.size(),
                  [&](size_t done) { return ::read(descriptor_, out.data() + done, out.size() - done); });
}

void File::write(Bytes data) {
  const size_t count = transfer(name_, data.size(), [&](size_t done) {
    return ::write(descriptor_, data.data() + done, data.size() - done);
  });
  if (count < data.size()) fail(Cause::io, "{}: takes no more data", name_);
}

void File::write(std::span<const Bytes> parts) {
  const std::vector<iovec> vectors = as_iovecs(parts);
  for (size_t next = 0; next < parts.size();) {
    const ssize_t count =
        writev(descriptor_, &vectors[next], static_cast<int>(std::min<size_t>(parts.size() - next, IOV_MAX)));
    size_t written = std::max<ssize_t>(count, 0);
    for (; next < parts.size() && written >= parts[next].size(); ++next) written -= parts[next].size();
    // The part that a short write or an error stopped at goes by itself.
    if (next < parts.size()) write(parts[next++].subspan(written));
  }
}

std::vector<iovec> as_iovecs(std::span<const Bytes> parts) {
  std::vector<iovec> vectors;
  vectors.reserve(parts.size());
  for (const Bytes part : parts) vectors.push_back({const_cast<uint8_t*>(part.data()), part.size()});
  return vectors;
}

File& standard_output() {
  static File& output = *new File(STDOUT_FILENO, "standard output");
  return output;
}

std::string read_file(const std::string& path, uint64_t max_bytes) {
  File file = File::open(path, O_RDONLY);
  std::string text;
  uint8_t piece[16 * kKiB];
  while (const size_t count = file.read(piece)) {
    text += text_of({piece, count});
    if (text.size() > max_bytes)
      fail(Cause::invalid, "{}: over the limit of {}", path, format_size(max_bytes));
  }
  return text;
}

}  // namespace bvpfs
