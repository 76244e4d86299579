#include "core/pack/staged_output.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <random>

#include "core/base/error.h"
#include "core/base/sync.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

namespace fs = std::filesystem;

// --force must not turn a slip of the hand into the loss of other things.
bool holds_only_what_we_write(const fs::path& folder) {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const fs::path path = entry.path().lexically_relative(folder);
    const bool is_block = path.parent_path() == kBlockFolder && to_number<uint32_t>(path.filename().string());
    if (!is_block && path != kBlockFolder && path != "manifest.json") return false;
  }
  return fs::exists(folder / "manifest.json") && fs::is_directory(folder / kBlockFolder);
}

}  // namespace

StagedOutput::StagedOutput(std::string path, bool replace) : name_(std::move(path)), replace_(replace) {
  std::error_code error;
  fs::path target = fs::absolute(name_, error);
  if (!error) target = fs::weakly_canonical(target, error);
  if (error) fail(Cause::io, "{}: {}", name_, error.message());
  if (!target.has_filename()) target = target.parent_path();
  target_ = target;
  std::random_device random;
  staging_ = target.parent_path() / fmt::format(".bvpfs-partial-{:08x}{:08x}", random(), random());
  check_target();

  struct stat old {};
  struct stat parent {};
  if (stat(target_.c_str(), &old) != 0 || stat(target.parent_path().c_str(), &parent) != 0) return;
  if (S_ISDIR(old.st_mode) && old.st_dev != parent.st_dev) {
    fail(Cause::denied, "{}: this is a mount point; name a new file or folder inside it", name_);
  }
  // What was private stays so.
  if ((old.st_mode & S_IROTH) == 0) withheld_ |= S_IRWXO;
  if ((old.st_mode & S_IRGRP) == 0) withheld_ |= S_IRWXG;

  replaced_ = FileId::of(old);
  if (S_ISDIR(old.st_mode)) list_replaced_folder();
}

void StagedOutput::list_replaced_folder() {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(target_, error), end; entry != end; entry.increment(error)) {
    struct stat status {};
    if (lstat(entry->path().c_str(), &status) == 0) in_replaced_.insert(FileId::of(status));
  }
  if (error) fail(Cause::io, "{}: {}", name_, error.message());
}

void StagedOutput::check_spares(const FileId& input, std::string_view input_name) const {
  if (input == replaced_ || in_replaced_.contains(input))
    fail(Cause::denied, "{}: writing this would destroy an input, {}; name another output", name_,
         input_name);
}

void StagedOutput::check_target() const {
  try {
    const fs::file_status status = fs::symlink_status(target_);
    if (!fs::exists(status) || (fs::is_directory(status) && fs::is_empty(target_))) return;
    if (fs::is_directory(status) && !holds_only_what_we_write(target_)) {
      fail(Cause::denied,
           "{}: this folder holds other things than bvpfs pack writes; name a new file or folder", name_);
    }
    if (fs::is_other(status)) fail(Cause::denied, "{}: the output must be a regular file or a folder", name_);
    if (!replace_) fail(Cause::denied, "{}: already exists; add --force to replace it", name_);
  } catch (const fs::filesystem_error& error) {
    fail(Cause::io, "{}: {}", name_, error.code().message());
  }
}

void StagedOutput::check_not_discarded() const {
  if (discarded_) fail(Cause::io, "{}: interrupted", name_);
}

// The descriptor is negative if the filesystem cannot do this.
File StagedOutput::open_nameless() const {
  return {open(fs::path(target_).parent_path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666 & ~withheld_),
          name_};
}

File StagedOutput::open_staging(int flags) {
  const int descriptor = open(staging_.c_str(), flags | O_CLOEXEC, 0666 & ~withheld_);
  if (descriptor < 0) fail_errno(name_);
  staging_exists_ = true;
  return {descriptor, name_};
}

const File& StagedOutput::create_file() {
  const Lock lock(mutex_);
  check_not_discarded();
  file_ = open_nameless();
  if (file_.descriptor() < 0) file_ = open_staging(O_RDWR | O_CREAT | O_EXCL);
  return file_;
}

std::string StagedOutput::create_folder() {
  const Lock lock(mutex_);
  check_not_discarded();
  if (mkdir(staging_.c_str(), 0777 & ~withheld_) != 0) fail_errno(name_);
  staging_exists_ = true;
  file_ = open_staging(O_RDONLY | O_DIRECTORY);
  return staging_;
}

File StagedOutput::scratch_file() {
  const Lock lock(mutex_);
  check_not_discarded();
  std::string path = staging_ + "-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) fail_errno(name_);
  unlink(path.c_str());
  return {descriptor, name_};
}

// Without the lock, so that an interrupt need not wait for the disk.
void StagedOutput::sync() const {
  flush_to_server(file_);
  if (S_ISDIR(file_.status().st_mode)) sync_filesystem(file_);
  sync_file(file_);
}

void StagedOutput::publish() {
  const Lock lock(mutex_);
  check_not_discarded();
  if (!staging_exists_) {
    const std::string self = fmt::format("/proc/self/fd/{}", file_.descriptor());
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, staging_.c_str(), AT_SYMLINK_FOLLOW) != 0) fail_errno(name_);
    staging_exists_ = true;
    sync_file(file_);  // its count of links
  }
  if (renameat2(AT_FDCWD, staging_.c_str(), AT_FDCWD, target_.c_str(), RENAME_NOREPLACE) != 0)
    replace_target();
  sync_name();
}

void StagedOutput::sync_name() const {
  const File parent(open(fs::path(target_).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), name_);
  // A folder may take files from those who cannot read it.
  parent.descriptor() < 0 ? sync_filesystem(file_) : sync_file(parent);
}

// Also serves filesystems that lack RENAME_NOREPLACE.
void StagedOutput::replace_target() {
  check_target();
  if (rename(staging_.c_str(), target_.c_str()) == 0) return;
  if (errno != ENOTEMPTY && errno != EEXIST && errno != EISDIR && errno != ENOTDIR) fail_errno(name_);

  // Only a file can be renamed over a file, and nothing over a full folder. discard() removes the old one.
  if (renameat2(AT_FDCWD, staging_.c_str(), AT_FDCWD, target_.c_str(), RENAME_EXCHANGE) == 0) return;
  const std::string old = staging_ + "-old";
  if (rename(target_.c_str(), old.c_str()) != 0) fail_errno(name_);
  if (rename(staging_.c_str(), target_.c_str()) != 0) fail_errno(fmt::format("{} (now at {})", name_, old));
  staging_ = old;
}

void StagedOutput::discard() noexcept {
  const Lock lock(mutex_);
  discarded_ = true;
  if (!staging_exists_) return;
  // Renaming takes a folder out of the reach of a writer that is still adding to it.
  const std::string doomed = staging_ + "-discarded";
  const bool renamed = rename(staging_.c_str(), doomed.c_str()) == 0;
  std::error_code error;
  fs::remove_all(renamed ? doomed : staging_, error);
  if (error) fs::remove_all(doomed, error);  // for a file that was being created just then
}

}  // namespace bvpfs
