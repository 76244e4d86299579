// The hidden command with which the build writes the manual page and the completion scripts.
#include <fcntl.h>

#include "core/base/error.h"
#include "core/base/file.h"
#include "tools/cli/help.h"

namespace bvpfs {
namespace {

void run(const Arguments& arguments) {
  const auto write = [&](std::string_view name, const std::string& text) {
    File::open(fmt::format("{}/{}", arguments.operands[0], name), O_WRONLY | O_CREAT | O_TRUNC)
        .write(bytes_of(text));
  };
  write("bvpfs.1", manual_page());
  write("bvpfs.bash", bash_completion());
  write("_bvpfs", zsh_completion());
}

}  // namespace

Command generate_command() {
  return {"generate", "DIR", 1, 1, "", "Writes the manual page and the completion scripts.", {}, {}, run};
}

}  // namespace bvpfs
