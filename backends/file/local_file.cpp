#include "backends/file/local_file.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "core/base/error.h"

namespace bvpfs {
namespace {

constexpr size_t kMaxOpenFiles = 64;

[[noreturn]] void fail_changed(const std::string& path) {
  fail(Cause::stale, "{}: changed since it was opened; mount or open it again", path);
}

// By now the path may lead to anything, such as a FIFO.
std::shared_ptr<const File> open_again(int folder, const char* relative, int flags, const std::string& path) {
  const int descriptor = openat(folder, relative, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
  if (descriptor < 0)
    errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? fail_changed(path) : fail_errno(path);
  return std::make_shared<const File>(File(descriptor, path));
}

}  // namespace

std::shared_ptr<const File> OpenFiles::find(const void* user) {
  const Lock lock(mutex_);
  const auto found = std::find_if(recent_first_.begin(), recent_first_.end(),
                                  [&](auto& entry) { return entry.first == user; });
  if (found == recent_first_.end()) return nullptr;
  recent_first_.splice(recent_first_.begin(), recent_first_, found);
  return found->second;
}

void OpenFiles::add(const void* user, std::shared_ptr<const File> file) {
  const Lock lock(mutex_);
  recent_first_.emplace_front(user, std::move(file));
  if (recent_first_.size() > kMaxOpenFiles) recent_first_.pop_back();
}

void OpenFiles::remove(const void* user) {
  const Lock lock(mutex_);
  recent_first_.remove_if([&](auto& entry) { return entry.first == user; });
}

std::shared_ptr<const File> HeldFile::open() const {
  std::shared_ptr<const File> file = open_files_.find(this);
  if (!file) open_files_.add(this, file = open_again(AT_FDCWD, path_.c_str(), flags_, path_));
  return file;
}

void LocalFile::read(uint64_t offset, MutableBytes out) {
  const std::shared_ptr<const File> file = open();
  try {
    file->read_at(offset, out);
  } catch (const Error&) {
    check_unchanged(*file);
    throw;
  }
  context_.statistics.requests += 1;
  context_.statistics.bytes_fetched += out.size();
  // A writer moves the times before the bytes, so a check after the read covers all of it.
  check_unchanged(*file);
}

std::shared_ptr<const File> LocalFile::open() const {
  const HeldFile& held = *context_.held;
  if (path_ == held.path()) return held.open();
  if (!held.path().ends_with('/') || !path_.starts_with(held.path()))
    return open_again(AT_FDCWD, path_.c_str(), O_RDONLY, path_);
  return open_again(held.open()->descriptor(), &path_[held.path().size()], O_RDONLY, path_);
}

void LocalFile::check_unchanged(const File& file) const {
  const struct stat status = file.status();
  if (version_.is_unchanged(status)) return;
  if (!version_.is_same_file(status)) fail_changed(path_);
  VersionCheck& versions = *context_.versions;
  if (versions.mode == VersionCheck::Mode::by_checksum) {
    const FileVersion now = FileVersion::of(status, path_);
    versions.tolerates(uint64_t{now.modified} << 32 | now.changed, holds_manifest_);
    return;
  }
  fail(
      Cause::stale,
      "{}: changed since it was opened (in an asset without checksums, mv, ln and chmod count too); mount or "
      "open it again",
      path_);
}

}  // namespace bvpfs
