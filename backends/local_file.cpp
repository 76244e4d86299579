#include "backends/local_file.h"

#include <fcntl.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "core/error.h"

namespace bvpfs {
namespace {

constexpr size_t kMostOpenFiles = 64;

}  // namespace

std::shared_ptr<const File> OpenFiles::find(const void* user) {
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(recent_first_.begin(), recent_first_.end(),
                                  [&](auto& entry) { return entry.first == user; });
  if (found == recent_first_.end()) return nullptr;
  recent_first_.splice(recent_first_.begin(), recent_first_, found);
  return found->second;
}

void OpenFiles::add(const void* user, std::shared_ptr<const File> file) {
  const std::lock_guard lock(mutex_);
  recent_first_.emplace_front(user, std::move(file));
  if (recent_first_.size() > kMostOpenFiles) recent_first_.pop_back();
}

void OpenFiles::remove(const void* user) {
  const std::lock_guard lock(mutex_);
  recent_first_.remove_if([&](auto& entry) { return entry.first == user; });
}

LocalFile::~LocalFile() {
  if (open_files_) open_files_->remove(this);
}

void LocalFile::read(uint64_t offset, MutableBytes out) {
  const std::shared_ptr<const File> file = open();
  try {
    file->read_at(offset, out);
  } catch (const Error&) {
    check_unchanged(*file);
    throw;
  }
  statistics_.requests += 1;
  statistics_.bytes_fetched += out.size();
  // A writer moves the times before the bytes, so a check after the read covers all of it.
  check_unchanged(*file);
}

std::shared_ptr<const File> LocalFile::open() {
  if (auto file = open_files_ ? open_files_->find(this) : nullptr) return file;
  // By now the path may lead to anything, such as a FIFO.
  const int descriptor = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
  if (descriptor < 0) errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? changed() : fail_errno(path_);
  auto file = std::make_shared<const File>(descriptor, path_);
  if (open_files_) {
    check_unchanged(*file);
    open_files_->add(this, file);
  }
  return file;
}

void LocalFile::check_unchanged(const File& file) const {
  if (!pin_.is_unchanged(file.status())) changed();
}

void LocalFile::changed() const {
  fail(Cause::stale, "{}: changed since it was opened (mv, ln and chmod count too); mount or open it again",
       path_);
}

}  // namespace bvpfs
