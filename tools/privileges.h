// What a mount's server gives up before it parses an asset or talks to a server.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace bvpfs {

// From a name or a number. They throw a usage error.
uid_t user_id(const std::string& user);
gid_t group_id(const std::string& group);

// Becomes `user`, with that user's groups and home. Requires root.
void become(const std::string& user);

// Drops every capability, for good, but root's right to read any file if `reads_local_files`.
// Must come before any thread.
void drop_capabilities(bool reads_local_files);

}  // namespace bvpfs
