#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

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

Options mount_options() {
  return Options{
             {"foreground", "", "Stay in the foreground, and log to standard error.", 'f'},
             {"options", "OPTION,...",
              "Any of these options, as mount(8) gives them: -o allow_other,cache-size=2G.", 'o', true},
             {"config", "FILE", "Take the sources, the mountpoint and options from lines of 'name = value'."},
             {"allow-other", "", "Let other users in, as far as the files' permissions do."},
             {"uid", "USER", "The owner of the files (default: whoever mounts)."},
             {"gid", "GROUP", "The group of the files (default: that of whoever mounts)."},
             {"umask", "OCTAL", "The permissions to take away (default: 022)."},
             {"run-as", "USER", "For root: read the sources, and keep the disk cache, as this user."},
             {"direct-io", "",
              "Bypass the page cache: faster for large reads, slow for small ones, and shared mmap fails."},
             {"partial", "",
              "Open a volume even if it is only partly cached and its server is out of reach."},
             {"trace", "FILE", "Record each read as CSV, for bench to replay."},
             {"dry-run", "",
              "Check the options, the mountpoint and the sources, and list the assets, but do not mount."},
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
    if (!scheme_of(source).empty() && source.find("://") != source.npos)
      fail(Cause::usage, "{}: a source is a path, or an http, https or s3 URL", without_secrets(source));
    source = std::filesystem::absolute(source);
    std::error_code missing;
    if ((std::filesystem::canonical(source, missing).string() + "/").starts_with(mountpoint + "/")) {
      fail(Cause::invalid, "mounting on {} would hide the source {}; choose another folder", mountpoint,
           source);
    }
  }
  return sources;
}

// Whether the server will open files that the user has named.
bool names_local_files(const Arguments& arguments, const std::vector<std::string>& sources) {
  const Options options = mount_options();
  return !std::all_of(sources.begin(), sources.end(), is_url) ||
         std::any_of(options.begin(), options.end(),
                     [&](const Option& option) { return takes_path(option) && arguments.has(option.name); });
}

void give_up_privileges(const Arguments& arguments, const std::vector<std::string>& sources) {
  if (arguments.has("run-as")) become(*arguments.text("run-as"));
  Confinement confinement;
  confinement.reads_local_files = names_local_files(arguments, sources);
  confinement.own_folder = backend_options_from(arguments).remote.disk_cache;
  confinement.is_folder_named = arguments.has("disk-cache");
  if (!arguments.has("dry-run")) confinement.own_file = arguments.text("trace").value_or("");
  confine(confinement);
}

// Runs `action`, which reads sources.
template <class Action>
auto as_named_user(const Arguments& arguments, Action action) try {
  return action();
} catch (const Error& error) {
  if (error.cause() != Cause::denied || !arguments.has("run-as")) throw;
  fail(Cause::denied, "{} (as the user {}, whom run-as names)", error.what(), *arguments.text("run-as"));
}

ListingPtr collection_of(const std::vector<NamedSource>& sources, const Arguments& arguments,
                         Session& session, StatsReport& report) {
  const bool follows_files = arguments.has("allow-other") && !arguments.has("uid") && !arguments.has("gid") &&
                             !arguments.has("umask");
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
  const Arguments arguments = expanded(typed, mount_options());
  const size_t count = arguments.operands.size();
  if (count < 2) {
    fail(Cause::usage, "mount takes SOURCE... MOUNTPOINT, but was given {} argument{}", count,
         count == 1 ? "" : "s");
  }
  if (is_url(arguments.operands.back())) fail(Cause::usage, "the mountpoint comes last, after the sources");
  ServeOptions options = ownership_from(arguments);
  const std::string mountpoint = resolve_mountpoint(arguments.operands.back());
  const std::vector<std::string> sources = sources_from(arguments, mountpoint);
  prepare_mountpoint(mountpoint, arguments.has("allow-other"));

  Daemon daemon(!arguments.has("foreground") && !arguments.has("dry-run"));
  auto mounter = std::make_unique<Mounter>(
      mountpoint, KernelMountOptions{without_secrets(sources[0]), arguments.has("allow-other")});
  give_up_privileges(arguments, sources);

  const auto listed = as_named_user(arguments, [&] { return list_assets(sources); });
  Arguments reading = arguments;
  reading.operands.clear();
  for (const NamedSource& each : listed.value_or(std::vector<NamedSource>{{"", sources[0]}})) {
    reading.operands.push_back(each.source);
    if (arguments.has("dry-run")) print(on_one_line(without_secrets(each.source)) + "\n");
  }
  Session session(reading);
  StatsReport report(session.statistics(), session.memory(), session.reader());
  const ListingPtr root = as_named_user(arguments, [&] {
    return listed ? collection_of(*listed, arguments, session, report)
                  : tree_of(session.open(sources[0]), report);
  });
  if (arguments.has("dry-run")) return;
  std::optional<TraceWriter> trace;
  if (arguments.has("trace")) options.trace = &trace.emplace(*arguments.text("trace"));
  if (chdir("/") != 0) fail_errno("/");

  options.is_direct = arguments.has("direct-io");
  options.is_remote = std::all_of(sources.begin(), sources.end(), is_url);
  options.opens_partial = arguments.has("partial");
  options.waits_out_outages = !arguments.has("timeout");
  options.on_ready = [&] { daemon.announce_ready(); };
  options.on_stopping = [&] {
    daemon.announce_stopping();
    session.abandon();
  };
  catch_stop_signals();
  serve(mounter->mount(), root, session.reader(), session.memory(), report, options);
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
