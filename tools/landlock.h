#pragma once

#include <string>
#include <vector>

namespace bvpfs {

// Forbids this thread, and those that it starts, to execute files, to signal other processes, and to write
// anywhere but in those of `places` that exist. Does as much of that as the kernel can, which before Linux
// 5.13 is nothing. Requires no_new_privs.
void write_only_to(const std::vector<std::string>& places);

}  // namespace bvpfs
