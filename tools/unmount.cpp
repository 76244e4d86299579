#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/file.h"
#include "fs/mount_table.h"
#include "tools/command.h"
#include "tools/mount_stats.h"

namespace bvpfs {
namespace {

// A descriptor that becomes readable when the mount's server exits, if the mount will tell us who that is.
File server_of(const std::string& mountpoint) {
  try {
    return {static_cast<int>(syscall(SYS_pidfd_open, read_mount_stats(mountpoint).at("pid").get<pid_t>(), 0)),
            "server"};
  } catch (const Error&) {
    return {};
  }
}

void run(const Arguments& arguments) {
  const std::string mountpoint = resolve_mountpoint(arguments.operands[0]);
  if (filesystem_at(mountpoint) != kFilesystemType)
    fail(Cause::not_found, "{} is not a bvpfs mount", mountpoint);
  const bool is_lazy = arguments.has("lazy") || is_dead_mount(mountpoint);
  const File server = is_lazy ? File() : server_of(mountpoint);
  unmount(mountpoint, is_lazy);
  // Its trace and its disk cache are complete once it has gone.
  pollfd exit{server.descriptor(), POLLIN, 0};
  if (exit.fd >= 0) poll(&exit, 1, 5000);
}

}  // namespace

Command unmount_command() {
  return {"unmount",
          "MOUNTPOINT",
          1,
          1,
          "Unmount, also after a crash.",
          "",
          {{"lazy", "", "Detach the mount now, and end it when the last open file is closed.", 'l'}},
          {{"Unmount", "bvpfs unmount ~/head"}},
          run};
}

}  // namespace bvpfs
