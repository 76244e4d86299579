#include "fs/mount_table.h"

#include <fcntl.h>
#include <mntent.h>
#include <spawn.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

// Runs the setuid program that mounts and unmounts for ordinary users. Returns its complaint, if it fails.
std::optional<std::string> fusermount(std::vector<const char*> words) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail_errno("pipe");
  File output(ends[0], "fusermount3");
  pid_t child = 0;
  {
    const File input(ends[1], "fusermount3");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
      posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
    words.insert(words.begin(), "fusermount3");
    words.push_back(nullptr);
    const int error =
        posix_spawnp(&child, words[0], &actions, nullptr, const_cast<char**>(words.data()), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) fail(Cause::not_found, "fusermount3 is missing; install the fuse3 package");
  }
  uint8_t text[1024];
  const size_t size = output.read(text);
  int status = 0;
  waitpid(child, &status, 0);
  return status == 0 ? std::nullopt : std::optional(std::string(trimmed(text_of({text, size}))));
}

void check_fuse_access(bool allow_other) {
  if (access("/dev/fuse", F_OK) != 0) {
    fail(Cause::not_found,
         "/dev/fuse is missing; run 'sudo modprobe fuse', or give the container --device /dev/fuse");
  }
  if (access("/dev/fuse", R_OK | W_OK) != 0) {
    fail(Cause::denied,
         "you may not use /dev/fuse; most systems allow it, as 'sudo chmod 666 /dev/fuse' does");
  }
  if (geteuid() == 0) return;
  fusermount({"--version"});
  if (!allow_other || access("/etc/fuse.conf", R_OK) != 0) return;
  const std::string settings = read_file("/etc/fuse.conf", kMiB);
  const std::vector<std::string_view> lines = lines_of(settings);
  if (std::none_of(lines.begin(), lines.end(),
                   [](std::string_view line) { return line.starts_with("user_allow_other"); })) {
    fail(Cause::denied, "allow_other needs the line 'user_allow_other' in /etc/fuse.conf");
  }
}

}  // namespace

std::string resolve_mountpoint(const std::string& path) {
  if (path.empty()) fail(Cause::usage, "the mountpoint is empty");
  std::filesystem::path full = std::filesystem::absolute(path);
  if (!full.has_filename()) full = full.parent_path();
  std::error_code error;
  std::filesystem::path resolved = std::filesystem::canonical(full, error);
  if (error) resolved = std::filesystem::canonical(full.parent_path(), error) / full.filename();
  return error ? full : resolved;
}

std::optional<std::string> filesystem_at(const std::string& mountpoint) {
  FILE* table = setmntent("/proc/self/mounts", "r");
  if (!table) fail_errno("/proc/self/mounts");
  std::optional<std::string> type;
  std::vector<char> line(64 * kKiB);
  for (mntent entry{}; getmntent_r(table, &entry, line.data(), static_cast<int>(line.size()));) {
    if (entry.mnt_dir == mountpoint) type = entry.mnt_type;
  }
  endmntent(table);
  return type;
}

// stat() could be answered from the kernel's cache; statfs() always asks the server.
bool is_dead_mount(const std::string& mountpoint) {
  struct statfs status {};
  return statfs(mountpoint.c_str(), &status) != 0 && (errno == ENOTCONN || errno == ECONNABORTED);
}

void unmount(const std::string& mountpoint, bool is_lazy) {
  if (umount2(mountpoint.c_str(), UMOUNT_NOFOLLOW | (is_lazy ? MNT_DETACH : 0)) == 0) return;
  if (errno != EPERM && errno != EBUSY) fail_errno("unmounting " + mountpoint);
  const std::optional<std::string> complaint =
      errno == EBUSY ? "busy" : fusermount({is_lazy ? "-uz" : "-u", "--", mountpoint.c_str()});
  if (!complaint) return;
  if (complaint->ends_with("busy")) {
    fail(Cause::io, "{} is busy: close the programs that use it ('fuser -vm' lists them), or use --lazy",
         mountpoint);
  }
  fail(Cause::denied, "{}", *complaint);
}

void prepare_mountpoint(const std::string& mountpoint, bool allow_other) {
  check_fuse_access(allow_other);
  while (filesystem_at(mountpoint) == kFilesystemType && is_dead_mount(mountpoint)) {
    unmount(mountpoint, true);
    log(Severity::notice, "cleared a dead mount from " + mountpoint);
  }
  // An automount point is there to be mounted on.
  if (const std::optional<std::string> type = filesystem_at(mountpoint); type && *type != "autofs") {
    fail(Cause::io, "{} is busy: {} is already mounted there; {} or choose another folder", mountpoint, *type,
         *type == kFilesystemType ? "run 'bvpfs unmount' on it" : "unmount it");
  }
  struct stat status {};
  if (stat(mountpoint.c_str(), &status) != 0) {
    if (errno == ENOENT)
      fail(Cause::not_found, "the mountpoint {} does not exist; create it with mkdir", mountpoint);
    fail_errno(mountpoint);
  }
  if (!S_ISDIR(status.st_mode))
    fail(Cause::invalid, "the mountpoint {} is not a folder; it comes last, after the sources", mountpoint);
  if (geteuid() != 0 && access(mountpoint.c_str(), W_OK) != 0) {
    fail(Cause::denied, "you may not write to the mountpoint {}; choose a folder of your own", mountpoint);
  }
  if (std::error_code error; !std::filesystem::is_empty(mountpoint, error) && !error)
    log(Severity::warning, mountpoint + " is not empty; the mount hides what is in it");
}

}  // namespace bvpfs
