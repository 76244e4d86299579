#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "core/error.h"
#include "fs/layout.h"
#include "fs/mount_table.h"
#include "fs/mounter.h"
#include "fs/request_loop.h"
#include "tools/daemon.h"
#include "tools/mount_options.h"
#include "tools/mount_sources.h"
#include "tools/privileges.h"
#include "tools/session.h"

namespace bvpfs {
namespace {

Options mount_options() {
  return Options{
             {"foreground", "", "Stay in the foreground, and log to standard error.", 'f'},
             {"options", "OPTION,...",
              "Any of these options, as mount(8) gives them: -o allow_other,cache-size=2G.", 'o', true},
             {"allow-other", "", "Let other users in, as far as the files' permissions do."},
             {"uid", "USER", "The owner of the files (default: whoever mounts)."},
             {"gid", "GROUP", "The group of the files (default: that of whoever mounts)."},
             {"umask", "OCTAL", "The permissions to take away (default: 022)."},
             {"run-as", "USER", "For root: read the sources, and keep the disk cache, as this user."},
             {"trace", "FILE", "Record each read as CSV, for bench to replay."},
             {"dry-run", "", "Check the options, the mountpoint and the sources, but do not mount."},
             {"sloppy", "", "Pass over unknown options in -o."},
         } +
         source_options();
}

ServeOptions ownership_from(const Arguments& arguments) {
  ServeOptions options;
  options.uid = arguments.has("uid") ? user_id(*arguments.text("uid")) : getuid();
  options.gid = arguments.has("gid") ? group_id(*arguments.text("gid")) : getgid();
  const std::string umask = arguments.text("umask").value_or("022");
  const auto [end, error] = std::from_chars(umask.data(), umask.data() + umask.size(), options.umask, 8);
  if (error != std::errc() || *end != '\0' || options.umask > 0777)
    fail(Cause::usage, "umask is octal, such as 027, not '{}'", umask);
  return options;
}

// The server leaves its working directory, and cannot read what its own mount hides.
std::vector<std::string> sources_from(const Arguments& arguments, const std::string& mountpoint) {
  std::vector<std::string> sources(arguments.operands.begin(), arguments.operands.end() - 1);
  for (std::string& source : sources) {
    if (is_url(source)) continue;
    if (source.empty()) fail(Cause::usage, "a source is empty");
    source = std::filesystem::absolute(source);
    std::error_code missing;
    if ((std::filesystem::canonical(source, missing).string() + "/").starts_with(mountpoint + "/")) {
      fail(Cause::invalid, "mounting on {} would hide the source {}; choose another folder", mountpoint,
           source);
    }
  }
  return sources;
}

std::unique_ptr<Folder> open_tree(const std::vector<std::string>& sources, Session& session,
                                  StatsReport& report) {
  const std::optional<std::vector<NamedSource>> listed = list_assets(sources);
  if (!listed) return tree_of(session.open(sources[0]), report);
  std::vector<LazyAsset> assets;
  for (const NamedSource& each : *listed) {
    assets.push_back(
        {each.name, [&session, source = each.source]() -> const Asset& { return session.open(source); }});
  }
  return tree_of(std::move(assets), report);
}

void run(const Arguments& typed) {
  const Arguments arguments = with_option_lists_expanded(typed, mount_options());
  ServeOptions options = ownership_from(arguments);
  const std::string mountpoint = resolve_mountpoint(arguments.operands.back());
  prepare_mountpoint(mountpoint, arguments.has("allow-other"));
  const std::vector<std::string> sources = sources_from(arguments, mountpoint);

  Daemon daemon(!arguments.has("foreground") && !arguments.has("dry-run"));
  auto mounter = std::make_unique<Mounter>(
      mountpoint, KernelMountOptions{without_secrets(sources[0]), arguments.has("allow-other")});
  if (arguments.has("run-as")) become(*arguments.text("run-as"));
  drop_capabilities(!std::all_of(sources.begin(), sources.end(), is_url));

  Session session(arguments);
  StatsReport report(session.statistics(), session.memory(), session.reader());
  const std::unique_ptr<Folder> root = open_tree(sources, session, report);
  if (arguments.has("dry-run")) return;
  std::optional<TraceWriter> trace;
  if (arguments.has("trace")) options.trace = &trace.emplace(*arguments.text("trace"));
  if (chdir("/") != 0) fail_errno("/");

  options.on_ready = [&] { daemon.announce_ready(); };
  options.on_stopping = [&] {
    daemon.announce_stopping();
    session.abandon();
  };
  catch_stop_signals();
  serve(mounter->mount(), *root, session.reader(), session.memory(), options);
  mounter.reset();
}

}  // namespace

Command mount_command() {
  return {"mount",
          "SOURCE... MOUNTPOINT",
          2,
          kAnyNumber,
          "Show assets as a folder of raw files and headers.",
          "Returns when the files can be read. With several sources, a folder of assets or a text file that "
          "lists "
          "URLs, each asset is a folder of the mount and is opened when first used.",
          mount_options(),
          {{"Mount, then open ~/head/ct/level0/volume.nhdr", "bvpfs mount head.bvp ~/head"},
           {"A remote asset, with 2 GiB of memory",
            "bvpfs mount https://example.org/head.bvp ~/head -o cache-size=2G"},
           {"Every asset in a folder, for all users",
            "sudo bvpfs mount /srv/volumes /mnt/volumes -o allow_other"}},
          run};
}

}  // namespace bvpfs
