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

int64_t nanoseconds(const timespec& time) {
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

uint64_t identity_of(const struct stat& status) {
  const uint64_t parts[] = {status.st_dev, status.st_ino, static_cast<uint64_t>(nanoseconds(status.st_mtim))};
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

Pin Pin::of(const struct stat& status, std::string_view path) {
  if (!S_ISREG(status.st_mode)) fail(Cause::invalid, "{}: not a regular file", path);
  wait_for_tick_after(nanoseconds(status.st_ctim));
  return {static_cast<uint64_t>(status.st_size), identity_of(status), nanoseconds(status.st_ctim)};
}

bool Pin::holds_for(const struct stat& status) const {
  // Deleting a file moves its change time too, but leaves an open one as it was.
  return size == static_cast<uint64_t>(status.st_size) && identity == identity_of(status) &&
         (changed == nanoseconds(status.st_ctim) || status.st_nlink == 0);
}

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
  if (!pin_.holds_for(file.status())) changed();
}

void LocalFile::changed() const {
  fail(Cause::stale, "{}: changed since it was opened (mv, ln and chmod count too); mount or open it again",
       path_);
}

}  // namespace bvpfs
