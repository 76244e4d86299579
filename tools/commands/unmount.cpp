#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "fs/mount_table.h"
#include "tools/cli/command.h"
#include "tools/commands/mount_stats.h"

namespace bvpfs {
namespace {

// Empty if the mount will not tell us.
nlohmann::ordered_json stats_of(const std::string& mountpoint) try {
  return read_mount_stats(mountpoint);
} catch (const Error&) {
  return nlohmann::ordered_json::object();
}

void run(const Arguments& arguments) {
  const std::string mountpoint = resolve_mountpoint(arguments.operands[0]);
  if (filesystem_at(mountpoint) != kFilesystemType)
    fail(Cause::not_found, "{} is not a bvpfs mount", mountpoint);
  const bool is_lazy = arguments.has("lazy") || is_dead_mount(mountpoint);
  const nlohmann::ordered_json stats = stats_of(mountpoint);
  // It becomes readable when the mount's server exits.
  const File server(is_lazy ? -1 : static_cast<int>(syscall(SYS_pidfd_open, stats.value("pid", 0), 0)),
                    "server");
  unmount(mountpoint, is_lazy);
  for (const std::string& path : failed_files(stats))
    log(Severity::warning,
        path + ": a read of it failed, and some programs go on with wrong data after that");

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
