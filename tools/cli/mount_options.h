// The options of a mount, whether they came from the command line, -o or a config file.
#pragma once

#include "fs/fuse_server.h"
#include "tools/cli/session_options.h"

namespace bvpfs {

Options mount_options();

struct MountOptions {
  std::vector<std::string> sources;  // URLs and absolute paths; at least one
  std::string mountpoint;            // resolved
  bool foreground = false;
  bool dry_run = false;
  bool allow_other = false;
  bool sets_permissions = false;   // by any of uid, gid and umask
  bool names_local_files = false;  // which the server will open
  std::optional<std::string> run_as;
  std::optional<std::string> trace;
  ServeOptions serve;  // without its trace and its callbacks
  SessionOptions session;
};

// Throws a usage error if `typed`, or a config file that it names, is wrong. Opens no source.
MountOptions mount_options_from(const Arguments& typed);

}  // namespace bvpfs
