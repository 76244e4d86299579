#include "backends/file/local_folder.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <set>

#include "backends/url.h"

namespace bvpfs {
namespace {

std::string with_slash(const std::string& folder) {
  return folder.empty() || folder.ends_with('/') ? folder : folder + '/';
}

// Asking the kernel where an open file is leaves no moment in which a link could be swapped.
std::string real_path_of(const File& file) {
  char path[PATH_MAX];
  const std::string link = fmt::format("/proc/self/fd/{}", file.descriptor());
  const ssize_t length = readlink(link.c_str(), path, sizeof path);
  if (length < 0) fail_errno(link);
  return {path, static_cast<size_t>(length)};
}

[[noreturn]] void refuse(const std::string& path) {
  fail(Cause::denied, "{} is outside the asset; if you trust the asset with it, add --trust {}", path,
       path.substr(0, std::max<size_t>(path.rfind('/'), 1)));
}

}  // namespace

RealPath RealPath::of(const std::string& path) {
  const File file = File::open(path, O_PATH);
  return {real_path_of(file), file.status()};
}

LocalFolder::LocalFolder(LocalContext context, const std::vector<std::string>& trusted)
    : prefix_(context.held->path().ends_with('/') ? context.held->path() : ""), context_(std::move(context)) {
  if (!prefix_.empty()) allowed_.push_back(prefix_);
  for (const std::string& place : trusted) allowed_.push_back(with_slash(place));
}

bool LocalFolder::allows(const std::string& path) const {
  return std::any_of(allowed_.begin(), allowed_.end(), [&](auto& place) { return path.starts_with(place); });
}

uint32_t LocalFolder::add(const std::string& path) {
  const std::string full = path.starts_with('/') ? path : prefix_ + path;
  const size_t name = full.rfind('/') + 1;
  RealPath file;
  try {
    if (!last_directory_ || last_directory_->as_named != std::string_view(full).substr(0, name)) {
      File handle = File::open(full.substr(0, name), O_PATH | O_DIRECTORY);
      last_directory_ = Directory{full.substr(0, name), with_slash(real_path_of(handle)), std::move(handle)};
    }
    file.path = last_directory_->real_prefix + &full[name];
    if (fstatat(last_directory_->handle.descriptor(), &full[name], &file.status, AT_SYMLINK_NOFOLLOW) != 0) {
      fail_errno(full);
    }
    if (S_ISLNK(file.status.st_mode)) file = RealPath::of(full);
  } catch (const Error&) {
    if (!allows(normal_path(full))) refuse(normal_path(full));
    throw;
  }
  if (!allows(file.path)) refuse(file.path);
  return add(file);
}

uint32_t LocalFolder::add(const RealPath& file) {
  pins_.push_back(FileVersion::of(file.status, file.path));
  paths_.add(std::string_view(file.path).substr(file.path.starts_with(prefix_) ? prefix_.size() : 0));
  return paths_.size() - 1;
}

void LocalFolder::finish_adding() {
  last_directory_.reset();
  paths_.shrink_to_fit();
  pins_.shrink_to_fit();
}

std::string LocalFolder::path_of(uint32_t file) const {
  const std::string path(paths_[file]);
  return path.starts_with('/') ? path : prefix_ + path;
}

std::shared_ptr<Object> LocalFolder::open(uint32_t file) const {
  return std::make_shared<LocalFile>(path_of(file), pins_[file], context_, file == 0);
}

std::vector<LocalPath> LocalFolder::samples() const {
  std::vector<LocalPath> paths;
  std::set<std::tuple<uid_t, gid_t, mode_t, std::string, std::string>> kinds;
  std::vector<char> acl(XATTR_SIZE_MAX);
  for (uint32_t file = 0; file < paths_.size(); ++file) {
    const std::string path = path_of(file);
    struct stat status {};
    const bool is_there = lstat(path.c_str(), &status) == 0 && pins_[file].is_same_file(status);
    const ssize_t acl_size = lgetxattr(path.c_str(), "system.posix_acl_access", acl.data(), acl.size());
    if (!is_there ||
        kinds
            .emplace(status.st_uid, status.st_gid, status.st_mode,
                     std::string(acl.data(), std::max<ssize_t>(acl_size, 0)), path.substr(0, path.rfind('/')))
            .second) {
      paths.push_back({path, pins_[file]});
    }
  }
  return paths;
}

}  // namespace bvpfs
