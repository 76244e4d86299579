#include "backends/remote/s3.h"

#include <unistd.h>

#include <map>

#include "backends/remote/environment.h"
#include "core/error.h"
#include "core/file.h"
#include "core/text.h"

namespace bvpfs {
namespace {

using Profile = std::map<std::string, std::string>;

// Returns whether the file has the profile. Settings that are already there stay.
bool read_profile(const std::string& path, const std::string& name, Profile& settings) {
  if (access(path.c_str(), F_OK) != 0) return false;
  const std::string text = read_file(path, 16 * kMiB);
  bool found = false;
  bool inside = false;
  for (const std::string_view line : at_place(path, [&] { return lines_of(text); })) {
    if (line.starts_with('[')) {
      std::string_view section = trimmed(line.substr(1, line.find(']') - 1));
      if (section.starts_with("profile ")) section = trimmed(section.substr(section.find(' ')));
      inside = section == name;
      found |= inside;
    } else if (const size_t equals = line.find('='); inside && equals != line.npos) {
      settings.emplace(lower_case(trimmed(line.substr(0, equals))), trimmed(line.substr(equals + 1)));
    }
  }
  return found;
}

}  // namespace

bool is_region_name(std::string_view text) {
  return !text.empty() &&
         lower_case(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == text.npos;
}

S3Settings S3Settings::read(const RemoteOptions& options) {
  const std::string name = first_of({options.s3_profile, environment("AWS_PROFILE"), "default"});
  Profile profile;
  bool found = read_profile(
      first_of({environment("AWS_SHARED_CREDENTIALS_FILE"), in_home(".aws/credentials")}), name, profile);
  found |= read_profile(first_of({environment("AWS_CONFIG_FILE"), in_home(".aws/config")}), name, profile);
  if (!found && name != "default") fail(Cause::not_found, "there is no AWS profile '{}'", name);

  S3Settings settings;
  settings.region = first_of({options.s3_region, environment("AWS_REGION"), environment("AWS_DEFAULT_REGION"),
                              profile["region"], "us-east-1"});
  if (!is_region_name(settings.region)) fail(Cause::invalid, "'{}' is not an S3 region", settings.region);
  const std::string endpoint = first_of({options.s3_endpoint, environment("AWS_ENDPOINT_URL_S3"),
                                         environment("AWS_ENDPOINT_URL"), profile["endpoint_url"]});
  if (!endpoint.empty()) {
    settings.endpoint = at_place("the S3 endpoint", [&] {
      return Location::parse(endpoint.find("://") == endpoint.npos ? "https://" + endpoint : endpoint);
    });
  }
  if (options.s3_anonymous) return settings;

  if (options.s3_profile.empty() && !environment("AWS_ACCESS_KEY_ID").empty()) {
    settings.access_key = environment("AWS_ACCESS_KEY_ID");
    settings.secret_key = environment("AWS_SECRET_ACCESS_KEY");
    settings.session_token = environment("AWS_SESSION_TOKEN");
  } else {
    settings.access_key = profile["aws_access_key_id"];
    settings.secret_key = profile["aws_secret_access_key"];
    settings.session_token = profile["aws_session_token"];
  }
  if (!settings.access_key.empty() && settings.secret_key.empty()) {
    fail(Cause::denied,
         "there is an AWS access key but no secret key; set AWS_SECRET_ACCESS_KEY, or add --s3-anonymous");
  }
  return settings;
}

Location S3Settings::web_location(const Location& object, const std::string& in_region) const {
  if (endpoint) {
    Location result = *endpoint;
    result.path += (result.path.ends_with('/') ? "" : "/") + object.host + object.path;
    return result;
  }
  const std::string host =
      fmt::format("s3.{}.amazonaws.com{}", in_region, in_region.starts_with("cn-") ? ".cn" : "");
  // Amazon's certificate covers one more label, so a name with dots must go in the path.
  const bool fits_in_host =
      object.host.find_first_of("._") == object.host.npos && object.host == lower_case(object.host);
  if (fits_in_host) return {.scheme = "https", .host = object.host + '.' + host, .path = object.path};
  return {.scheme = "https", .host = host, .path = '/' + object.host + object.path};
}

}  // namespace bvpfs
