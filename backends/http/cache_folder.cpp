#include "backends/http/cache_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <thread>
#include <vector>

#include "core/base/error.h"

namespace bvpfs {
namespace {

constexpr uint64_t kUnknownTotal = uint64_t{1} << 62;
constexpr int kOpenFlags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;

bool is_ours(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & 0077) == 0;
}

// Another process may be stopped while it holds the lock, so we do not wait long.
void lock(const File& file) {
  for (int tries = 0; flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK) return;  // a filesystem without locks, where the total is only approximate
    if (tries == 200) fail(Cause::io, "{}: locked by another process", file.name());
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

std::vector<CacheFolder::Listed> CacheFolder::list() const {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path().c_str()), closedir);
  if (!folder && errno != ENOENT) fail_errno(path());
  std::vector<Listed> files;
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    struct stat status {};
    if ((name.ends_with(kCached) || name.ends_with(kKept)) &&
        fstatat(dirfd(folder.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
      files.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                       static_cast<uint64_t>(status.st_blocks) * 512,
                       entry->d_name});
    }
  }
  std::sort(files.begin(), files.end(), [](const Listed& a, const Listed& b) { return a.used < b.used; });
  return files;
}

// Named for the format and the user, so that the parent can be any folder, a shared one too.
std::string CacheFolder::path() const {
  return fmt::format("{}/v1-{}", parent_, geteuid());
}

void CacheFolder::create() const {
  const std::string folder = path();
  for (size_t slash = 0; (slash = folder.find('/', slash + 1)) != folder.npos;)
    mkdir(folder.substr(0, slash).c_str(), 0700);
  struct stat status {};
  if ((mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) || lstat(folder.c_str(), &status) != 0)
    fail_errno(folder);
  if (!S_ISDIR(status.st_mode) || !is_ours(status))
    fail(Cause::denied, "{}: not a private folder of this user", folder);
}

std::optional<File> CacheFolder::open_existing(const std::string& name, int access) const {
  std::string file_path = path() + '/' + name;
  const int descriptor = open(file_path.c_str(), access | kOpenFlags);
  if (descriptor < 0) return std::nullopt;
  File file(descriptor, std::move(file_path));
  // Over NFS, fstat() fails if another machine has just evicted the file.
  if (struct stat status{}; fstat(descriptor, &status) != 0 || !is_ours(status)) return std::nullopt;
  return file;
}

File CacheFolder::open_to_write(const std::string& name) const {
  // The user may empty the cache at any time.
  if (struct stat status{};
      lstat(path().c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || !is_ours(status))
    create();
  return File::open(path() + '/' + name, O_RDWR | O_CREAT | kOpenFlags, 0600);
}

void CacheFolder::remove(const std::string& name) const {
  unlink((path() + '/' + name).c_str());
}

bool CacheFolder::rename(const std::string& from, const std::string& to) const {
  return ::rename((path() + '/' + from).c_str(), (path() + '/' + to).c_str()) == 0;
}

void CacheFolder::sync() const {
  if (syncfs(File::open(path(), O_RDONLY | O_DIRECTORY).descriptor()) != 0) fail_errno(path());
}

template <class Change>
uint64_t CacheFolder::update_total(Change change) const {
  const File file = open_to_write("total");
  lock(file);
  uint64_t stored[2] = {};  // the total, and its complement as a check
  const bool is_sound =
      pread(file.descriptor(), stored, sizeof stored, 0) == sizeof stored && stored[0] == ~stored[1];
  stored[0] = change(is_sound ? stored[0] : kUnknownTotal);
  stored[1] = ~stored[0];
  file.write_at(0, {reinterpret_cast<const uint8_t*>(stored), sizeof stored});
  return stored[0];
}

void CacheFolder::reserve(uint64_t bytes) {
  if (bytes > reserved_) {
    if (bytes > limit_) fail(Cause::io, "{}: the size limit is too small", parent_);
    const auto now = std::chrono::steady_clock::now();
    if (now < full_until_) fail(Cause::io, "{}: it is full", parent_);
    const uint64_t amount = std::max(bytes, std::min(kMiB, limit_ / 64));
    const uint64_t total = update_total([&](uint64_t before) { return before + amount; });
    if (total > limit_ || missing_free_space(amount) > 0) {
      const uint64_t left = shrink_to_fit(amount);
      const bool is_disk_full = missing_free_space(amount) > 0;
      const bool fits = left + amount <= limit_ && !is_disk_full;
      // What others have added meanwhile stays counted.
      update_total(
          [&](uint64_t later) { return left + (fits ? amount : 0) + (later - std::min(later, total)); });
      if (!fits) {
        full_until_ = now + 20 * (std::chrono::steady_clock::now() - now);
        fail(Cause::io, "{}: {}", parent_,
             is_disk_full ? "the disk is nearly full" : "warmed data takes up all of --disk-cache-size");
      }
    }
    reserved_ = amount;
  }
  reserved_ -= bytes;
}

uint64_t CacheFolder::shrink_to_fit(uint64_t bytes) const {
  const std::vector<Listed> files = list();
  uint64_t total = 0;
  uint64_t kept = 0;
  for (const Listed& file : files) {
    total += file.bytes;
    kept += file.is_kept() ? file.bytes : 0;
  }
  uint64_t room = limit_ - bytes;
  if (const uint64_t missing = missing_free_space(bytes))
    room = std::min(room, total - std::min(total, missing));
  if (total <= room || kept > room) return total;
  // Going a tenth further makes the next listing far off.
  for (auto file = files.begin(); total > room - (room - kept) / 10; ++file) {
    if (file->is_kept()) continue;
    remove(file->name);
    total -= file->bytes;
  }
  return total;
}

uint64_t CacheFolder::missing_free_space(uint64_t bytes) const {
  return File::open(parent_, O_PATH).missing_space(bytes);
}

}  // namespace bvpfs
