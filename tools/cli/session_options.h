// The options that every command which reads a SOURCE shares.
#pragma once

#include "backends/backends.h"
#include "core/base/text.h"
#include "core/engine/reader.h"
#include "core/sources/bvp/asset.h"
#include "tools/cli/command.h"

namespace bvpfs {

// Memory and chunking, voxel types, trust, the disk cache, the network and credentials.
Options source_options();

// What is absent takes its default only when it is used, since a mount may become another user first.
struct SessionOptions {
  std::optional<uint64_t> budget;
  std::vector<TypeOverride> types;
  ReaderOptions reader;
  std::optional<std::string> disk_cache;  // its folder; empty for none
  std::optional<Size> disk_cache_size;    // a percentage is of its disk
  // All that the command reads. Their origins decide who is sent its secrets.
  std::vector<std::string> sources;
  BackendOptions backends;  // apart from what follows from the three above

  // These take the value of --cache-size and of --chunking, and throw a usage error.
  void set_budget(std::string_view text);
  void set_chunking(std::string_view text);
  // For a command that means the source itself, not an earlier copy, unless the user asked for the copy.
  void bypass_default_disk_cache();

  // `backends`, completed for the user that the process is now.
  BackendOptions resolved_backends() const;
};

// The sources are the operands. Throws a usage error.
SessionOptions session_options_from(const Arguments& arguments);
// The same without --cache-size and --chunking, for a command that takes lists of them.
SessionOptions untuned_session_options_from(const Arguments& arguments);

}  // namespace bvpfs
