// What a mount's server gives up before it parses an asset or talks to a server.
#pragma once

#include <sys/types.h>

#include <string>

namespace bvpfs {

// From a name or a number. They throw a usage error.
uid_t user_id(const std::string& user);
gid_t group_id(const std::string& group);

// Becomes `user`, with that user's groups and home. Requires root.
void become(const std::string& user);

// Under systemd a mount helper gets no $HOME, by which the disk cache and ~/.netrc are found.
void ensure_home();

struct Confinement {
  bool reads_local_files = false;  // root then keeps its right to read any file
  std::string own_folder;          // these two are created if they are missing, and may be empty
  std::string own_file;
  // By the user. Root does not force a default one into a $HOME that sudo has kept.
  bool is_folder_named = false;
};

// Drops all other capabilities, for good. Then keeps the process's writes to its own folder and file and to
// temporary files, as far as write_only_to() can on this kernel. Must come before any thread.
void confine(const Confinement& confinement);

}  // namespace bvpfs
