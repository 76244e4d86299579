#include "tools/cli/mount_options.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "core/base/error.h"
#include "fs/mount_table.h"
#include "tools/cli/mount_forms.h"
#include "tools/daemon/privileges.h"

namespace bvpfs {
namespace {

ServeOptions serve_options_from(const Arguments& arguments) {
  ServeOptions options;
  options.uid = arguments.has("uid") ? user_id(*arguments.text("uid")) : getuid();
  options.gid = arguments.has("gid") ? group_id(*arguments.text("gid")) : getgid();
  const std::string umask = arguments.text("umask").value_or("022");
  const auto [end, error] = std::from_chars(umask.data(), umask.data() + umask.size(), options.umask, 8);
  if (error != std::errc() || *end != '\0' || options.umask > 0777)
    fail(Cause::usage, "umask is octal, such as 027, not '{}'", umask);
  options.is_direct = arguments.has("direct-io");
  options.is_remote = std::all_of(arguments.operands.begin(), arguments.operands.end() - 1, is_url);
  options.opens_partial = arguments.has("partial");
  options.waits_out_outages = !arguments.has("timeout");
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

}  // namespace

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

MountOptions mount_options_from(const Arguments& typed) {
  const Arguments arguments = expanded(typed, mount_options());
  const size_t count = arguments.operands.size();
  if (count < 2) {
    fail(Cause::usage, "mount takes SOURCE... MOUNTPOINT, but was given {} argument{}", count,
         count == 1 ? "" : "s");
  }
  if (is_url(arguments.operands.back())) fail(Cause::usage, "the mountpoint comes last, after the sources");

  MountOptions options{
      .foreground = arguments.has("foreground"),
      .dry_run = arguments.has("dry-run"),
      .allow_other = arguments.has("allow-other"),
      .sets_permissions = arguments.has("uid") || arguments.has("gid") || arguments.has("umask"),
      .run_as = arguments.text("run-as"),
      .trace = arguments.text("trace"),
      .serve = serve_options_from(arguments),
      .session = session_options_from(arguments)};
  options.mountpoint = resolve_mountpoint(arguments.operands.back());
  options.session.sources = options.sources = sources_from(arguments, options.mountpoint);
  const auto names_path = [&](const Option& option) {
    return takes_path(option) && arguments.has(option.name);
  };
  options.names_local_files = !options.serve.is_remote || std::ranges::any_of(mount_options(), names_path);
  return options;
}

}  // namespace bvpfs
