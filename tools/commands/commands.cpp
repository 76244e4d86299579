#include "tools/cli/command.h"

namespace bvpfs {

const std::vector<Command>& commands() {
  // clang-format off
  static const std::vector<Command> all = {
      mount_command(),
      unmount_command(),
      info_command(),
      cat_command(),
      pack_command(),
      verify_command(),
      warm_command(),
      stats_command(),
      bench_command(),
      generate_command(),
  };
  // clang-format on
  return all;
}

}  // namespace bvpfs
