#include "tools/cli/session_options.h"

#include <unistd.h>

#include <filesystem>
#include <set>

#include "backends/http/environment.h"
#include "backends/http/location.h"
#include "core/base/error.h"
#include "core/base/memory_governor.h"

namespace bvpfs {
namespace {

// A daemon leaves its working directory.
std::string absolute(const std::string& path) {
  return path.empty() ? path : std::filesystem::absolute(path).string();
}

std::string default_disk_cache() {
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

size_t count_origins(const std::vector<std::string>& sources) {
  std::set<std::string> origins;
  for (const std::string& source : sources) {
    try {
      if (is_url(source)) origins.insert(Location::typed(source).origin());
    } catch (const Error&) {
      // It is sent nothing, and opening it will say why.
    }
  }
  return origins.size();
}

// `options.backends.remote`, with the disk cache that it would have now.
RemoteOptions with_disk_cache(const SessionOptions& options) {
  RemoteOptions remote = options.backends.remote;
  remote.disk_cache = options.disk_cache.value_or(default_disk_cache());
  if (options.disk_cache_size)
    remote.disk_cache_bytes = options.disk_cache_size->bytes(disk_capacity(remote.disk_cache));
  if (remote.disk_cache_bytes == 0) remote.disk_cache.clear();
  return remote;
}

BackendOptions backends_from(const Arguments& arguments) {
  const auto text = [&](std::string_view name) { return arguments.text(name).value_or(""); };
  BackendOptions options;
  RemoteOptions& remote = options.remote;
  for (const std::string& place : arguments.all("trust")) {
    is_url(place) ? remote.trusted_urls.push_back(place) : options.trusted_folders.push_back(absolute(place));
  }
  remote.offline = arguments.has("offline");
  if (const std::optional<double> seconds = arguments.value("timeout", parse_positive)) {
    remote.timeout =
        std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(std::min(*seconds, 1e6)));
  }
  remote.netrc_file = absolute(text("netrc"));
  remote.token_file = absolute(text("token-file"));
  remote.header_file = absolute(text("header-file"));
  remote.ca_file = absolute(text("ca-file"));
  remote.proxy = text("proxy");
  remote.s3_endpoint = text("s3-endpoint");
  remote.s3_region = text("s3-region");
  remote.s3_profile = text("s3-profile");
  remote.s3_addressing = text("s3-addressing");
  remote.s3_anonymous = arguments.has("s3-anonymous");
  return options;
}

}  // namespace

Options source_options() {
  return {
      {"cache-size", "SIZE",
       "The memory for decoded data and buffers (default: a quarter of what is available)."},
      {.name = "type",
       .value = "[MODALITY=]TYPE",
       .help = "The voxel type, such as uint16 or uint8x3, where the asset gives only a size.",
       .repeatable = true},
      {"chunking", "adaptive|analytical|fixed",
       "How the shape of cached chunks is chosen (default: adaptive). fixed keeps whole blocks, and "
       "fixed:N keeps N slices of each."},
      {"no-prefetch", "", "Load only what is asked for."},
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

void SessionOptions::set_budget(std::string_view text) {
  budget = at_place("--cache-size", [&] { return parse_size(text); }).bytes(system_memory().total);
}

void SessionOptions::set_chunking(std::string_view text) {
  const std::string name = lower_case(text);
  reader.fixed_edge = name.starts_with("fixed:") ? to_number<uint32_t>(name.substr(6)).value_or(0) : 0;
  if (name == "adaptive") {
    reader.chunking = Chunking::adaptive;
  } else if (name == "analytical") {
    reader.chunking = Chunking::analytical;
  } else if (name == "fixed" || reader.fixed_edge > 0) {
    reader.chunking = Chunking::fixed;
  } else {
    fail(Cause::usage, "--chunking is adaptive, analytical, fixed or fixed:N, not '{}'", name);
  }
}

void SessionOptions::bypass_default_disk_cache() {
  if (!disk_cache && !backends.remote.offline) disk_cache = "";
}

BackendOptions SessionOptions::resolved_backends() const {
  BackendOptions resolved = backends;
  RemoteOptions& remote = resolved.remote = with_disk_cache(*this);
  remote.has_several_origins = count_origins(sources) > 1;
  if (!remote.ca_file.empty() && access(remote.ca_file.c_str(), R_OK) != 0)
    fail_errno("--ca-file " + remote.ca_file);
  remote.ca_file = absolute(first_of({remote.ca_file, environment("CURL_CA_BUNDLE"),
                                      environment("SSL_CERT_FILE"), environment("AWS_CA_BUNDLE")}));
  return resolved;
}

SessionOptions untuned_session_options_from(const Arguments& arguments) {
  SessionOptions options{.sources = arguments.operands, .backends = backends_from(arguments)};
  for (const std::string& text : arguments.all("type")) {
    const size_t start = text.rfind('=') + 1;
    options.types.push_back(
        {text.substr(0, start > 0 ? start - 1 : 0), parse_type("type", text.substr(start))});
  }
  options.reader.prefetch = !arguments.has("no-prefetch");
  if (const auto folder = arguments.text("disk-cache"))
    options.disk_cache = lower_case(*folder) == "off" ? "" : absolute(*folder);
  if (const auto size = arguments.text("disk-cache-size"))
    options.disk_cache_size = at_place("--disk-cache-size", [&] { return parse_size(*size); });
  if (options.backends.remote.offline && with_disk_cache(options).disk_cache.empty())
    fail(Cause::usage, "--offline needs a disk cache; name one with --disk-cache");
  return options;
}

SessionOptions session_options_from(const Arguments& arguments) {
  SessionOptions options = untuned_session_options_from(arguments);
  if (const auto size = arguments.text("cache-size")) options.set_budget(*size);
  if (const auto chunking = arguments.text("chunking")) options.set_chunking(*chunking);
  return options;
}

}  // namespace bvpfs
