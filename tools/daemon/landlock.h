#pragma once

#include <string>
#include <vector>

namespace bvpfs {

// Forbids this thread, and those that it starts, as much of this as the kernel's Landlock can:
// - from Linux 5.13, to execute files by path, and to create files, delete them or open them for writing
//   anywhere but in those of `places` that exist;
// - from 6.2, to truncate files elsewhere;
// - from 6.12, to signal other processes.
// Changes to a file's mode, owner, times and extended attributes stay possible on every kernel, as does the
// use of sockets and of descriptors that are already open. Requires no_new_privs.
void write_only_to(const std::vector<std::string>& places);

}  // namespace bvpfs
