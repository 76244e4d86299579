#include <unistd.h>

#include <filesystem>
#include <set>

#include "backends/http/environment.h"
#include "backends/http/location.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "tools/cli/session.h"

namespace bvpfs {
namespace {

// A daemon leaves its working directory.
std::string absolute(const std::string& path) {
  return path.empty() ? path : std::filesystem::absolute(path).string();
}

std::string disk_cache_folder(const Arguments& arguments) {
  if (const std::optional<std::string> folder = arguments.text("disk-cache"))
    return lower_case(*folder) == "off" ? "" : absolute(*folder);
  const std::string xdg = environment("XDG_CACHE_HOME");
  const std::string base = xdg.starts_with('/') ? xdg : in_home(".cache");
  return base.empty() ? "" : absolute(base + "/bvpfs");
}

// `folder` need not exist yet.
uint64_t disk_capacity(std::filesystem::path folder) {
  for (std::error_code error;; folder = folder.parent_path()) {
    const uint64_t capacity = std::filesystem::space(folder, error).capacity;
    if (!error) return capacity;
    if (!folder.has_relative_path()) return 0;
  }
}

// An operand of pack may have a name in front.
size_t count_origins(const std::vector<std::string>& operands) {
  std::set<std::string> origins;
  for (const std::string& operand : operands) {
    const std::string source = is_url(operand) ? operand : operand.substr(operand.find('=') + 1);
    try {
      if (is_url(source)) origins.insert(Location::typed(source).origin());
    } catch (const Error&) {
      // It is sent nothing, and opening it will say why.
    }
  }
  return origins.size();
}

}  // namespace

Options backend_options() {
  return {
      {"disk-cache", "DIR",
       "Where downloads are kept, or 'off' (default: $XDG_CACHE_HOME/bvpfs or ~/.cache/bvpfs)."},
      {"disk-cache-size", "SIZE",
       "The most that the disk cache holds; a percentage is of its disk (default: 10G)."},
      {"offline", "", "Read remote sources from the disk cache alone."},
      {"timeout", "SECONDS",
       "How long to wait for a server that sends no data (default: 30, but a read of a mounted file waits "
       "until it is back)."},
      {.name = "trust",
       .value = "DIR",
       .help = "Let local assets keep data under DIR; given a URL, send credentials to its server too.",
       .repeatable = true},
      {"netrc", "FILE", "Logins by host (default: $NETRC or ~/.netrc)."},
      {"token-file", "FILE", "A bearer token for the source's server (default: the value of $BVPFS_TOKEN)."},
      {"header-file", "FILE", "Lines of 'Name: value' to send to the source's server."},
      {"ca-file", "FILE", "Certificate authorities to trust in place of the system's."},
      {"proxy", "URL", "The proxy to use (default: $https_proxy, $http_proxy or $all_proxy)."},
      {"s3-endpoint", "URL",
       "The server for s3:// URLs (default: $AWS_ENDPOINT_URL, the profile's, or Amazon's)."},
      {"s3-region", "NAME", "The region to try first (default: $AWS_REGION, the profile's, or us-east-1)."},
      {"s3-profile", "NAME", "The profile in ~/.aws (default: $AWS_PROFILE or 'default')."},
      {"s3-addressing", "auto|path|virtual",
       "Whether the bucket goes in the path or in the host name (default: the profile's, or auto)."},
      {"s3-anonymous", "", "Do not sign S3 requests, even if there are keys."},
  };
}

BackendOptions backend_options_from(const Arguments& arguments, bool keeps_what_is_read) {
  const auto text = [&](std::string_view name) { return arguments.text(name).value_or(""); };
  BackendOptions options;
  RemoteOptions& remote = options.remote;
  for (const std::string& place : arguments.all("trust")) {
    is_url(place) ? remote.trusted_urls.push_back(place) : options.trusted_folders.push_back(absolute(place));
  }

  remote.disk_cache = disk_cache_folder(arguments);
  if (const std::optional<std::string> size = arguments.text("disk-cache-size")) {
    remote.disk_cache_bytes =
        at_place("--disk-cache-size", [&] { return parse_size(*size, disk_capacity(remote.disk_cache)); });
    if (remote.disk_cache_bytes == 0) remote.disk_cache.clear();
  }
  remote.keeps_what_is_read = keeps_what_is_read;
  remote.has_several_origins = count_origins(arguments.operands) > 1;
  remote.offline = arguments.has("offline");
  if (remote.offline && remote.disk_cache.empty())
    fail(Cause::usage, "--offline needs a disk cache; name one with --disk-cache");
  if (const std::optional<double> seconds = arguments.positive_number("timeout")) {
    remote.timeout =
        std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(std::min(*seconds, 1e6)));
  }

  remote.netrc_file = absolute(text("netrc"));
  remote.token_file = absolute(text("token-file"));
  remote.header_file = absolute(text("header-file"));
  remote.ca_file = absolute(first_of({text("ca-file"), environment("CURL_CA_BUNDLE"),
                                      environment("SSL_CERT_FILE"), environment("AWS_CA_BUNDLE")}));
  if (arguments.has("ca-file") && access(remote.ca_file.c_str(), R_OK) != 0)
    fail_errno("--ca-file " + remote.ca_file);
  remote.proxy = text("proxy");
  remote.s3_endpoint = text("s3-endpoint");
  remote.s3_region = text("s3-region");
  remote.s3_profile = text("s3-profile");
  remote.s3_addressing = text("s3-addressing");
  remote.s3_anonymous = arguments.has("s3-anonymous");
  return options;
}

}  // namespace bvpfs
