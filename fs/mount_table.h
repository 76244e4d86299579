// What is mounted where, and taking our own mounts away.
#pragma once

#include <optional>
#include <string>

namespace bvpfs {

constexpr std::string_view kFilesystemType = "fuse.bvpfs";

// An absolute path without links. Unlike realpath(), it works for a mount whose server is gone.
std::string resolve_mountpoint(const std::string& path);

// The type of the topmost filesystem mounted on exactly this resolved path.
std::optional<std::string> filesystem_at(const std::string& mountpoint);

// Whether the server of the FUSE mount there is gone.
bool is_dead_mount(const std::string& mountpoint);

// A lazy unmount succeeds even while files are open.
void unmount(const std::string& mountpoint, bool is_lazy);

// Makes sure that we can mount on this resolved path, clearing a dead mount of ours. If we cannot, throws an
// error that says what to do about it.
void prepare_mountpoint(const std::string& mountpoint, bool allow_other);

}  // namespace bvpfs
