#include <unistd.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "fs/layout.h"
#include "fs/mount_table.h"
#include "fs/mounter.h"
#include "fs/request_loop.h"
#include "tools/cli/mount_options.h"
#include "tools/cli/session.h"
#include "tools/commands/mount_sources.h"
#include "tools/daemon/daemon.h"
#include "tools/daemon/privileges.h"

namespace bvpfs {
namespace {

void give_up_privileges(const MountOptions& options) {
  if (options.run_as) become(*options.run_as);
  confine({.reads_local_files = options.names_local_files,
           .own_folder = options.session.resolved_backends().remote.disk_cache,
           .own_file = options.dry_run ? "" : options.trace.value_or(""),
           .is_folder_named = options.session.disk_cache.has_value()});
}

// Runs `action`, which reads sources.
template <class Action>
auto as_named_user(const MountOptions& options, Action action) try {
  return action();
} catch (const Error& error) {
  if (error.cause() != Cause::denied || !options.run_as) throw;
  fail(Cause::denied, "{} (as the user {}, whom run-as names)", error.what(), *options.run_as);
}

ListingPtr collection_of(const std::vector<NamedSource>& sources, const MountOptions& options,
                         Session& session, StatsReport& report) {
  const bool follows_files = options.allow_other && !options.sets_permissions;
  std::vector<LazyAsset> assets;
  for (const auto& [name, source, is_found] : sources) {
    const bool is_remote = is_url(source);
    assets.push_back(
        {name, [&session, place = source]() -> const Asset& { return session.open(place); },
         is_remote ? Delay::network : Delay::disk,
         follows_files&& is_found && !is_remote ? std::make_shared<AccessGate>(source) : nullptr});
  }
  return tree_of(assets, report);
}

void run(const Arguments& typed) {
  ensure_home();
  MountOptions options = mount_options_from(typed);
  const std::string& first_source = options.sources[0];
  prepare_mountpoint(options.mountpoint, options.allow_other);

  Daemon daemon(!options.foreground && !options.dry_run);
  auto mounter = std::make_unique<Mounter>(
      options.mountpoint, KernelMountOptions{without_secrets(first_source), options.allow_other});
  give_up_privileges(options);

  const auto listed = as_named_user(options, [&] { return list_assets(options.sources); });
  if (listed) {
    options.session.sources.clear();
    for (const NamedSource& each : *listed) options.session.sources.push_back(each.source);
  }
  if (options.dry_run) {
    for (const std::string& source : options.session.sources)
      print(on_one_line(without_secrets(source)) + "\n");
  }
  Session session(options.session);
  StatsReport report(session.statistics(), session.memory(), session.reader());
  const ListingPtr root = as_named_user(options, [&] {
    return listed ? collection_of(*listed, options, session, report)
                  : tree_of(session.open(first_source), report);
  });
  if (options.dry_run) return;
  std::optional<TraceWriter> trace;
  if (options.trace) options.serve.trace = &trace.emplace(*options.trace);
  if (chdir("/") != 0) fail_errno("/");

  options.serve.on_ready = [&] { daemon.announce_ready(); };
  options.serve.on_stopping = [&] {
    daemon.announce_stopping();
    session.abandon();
  };
  catch_stop_signals();
  serve(mounter->mount(), root, session.reader(), session.memory(), report, options.serve);
  mounter.reset();
}

}  // namespace

Command mount_command() {
  return {"mount",
          "SOURCE... MOUNTPOINT",
          0,  // --config can give them
          kAnyNumber,
          "Show assets as a folder of raw files and headers.",
          "Returns when the files can be read. With several sources, a folder of assets or a text file that "
          "lists URLs, each asset is a folder of the mount and is opened when first used.",
          mount_options(),
          {{"Mount, then open ~/head/ct/level0/volume.nhdr", "bvpfs mount head.bvp ~/head"},
           {"A remote asset, with 2 GiB of memory",
            "bvpfs mount https://example.org/head.bvp ~/head -o cache-size=2G"},
           {"Every asset in a folder, for all users",
            "sudo bvpfs mount /srv/volumes /mnt/volumes -o allow_other"}},
          run};
}

}  // namespace bvpfs
