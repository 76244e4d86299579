#include "backends/http/s3.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "backends/http/environment.h"
#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/ini.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

// A setting that is nested under "s3 =" has the key "s3.name".
using Section = std::map<std::string, std::string>;
using Sections = std::map<std::string, Section>;  // by "name", "profile name" or "services name"

std::string value_in(const Section& section, const std::string& key) {
  const auto found = section.find(key);
  return found == section.end() ? "" : found->second;
}

// A name with blanks in it is quoted, as in [profile "my lab"].
std::string section_name(std::string_view heading) {
  const std::string_view kind = heading.substr(0, heading.find_first_of(" \t"));
  const std::string_view name = trimmed(heading.substr(kind.size()));
  if (name.empty() || (kind != "profile" && kind != "services")) return std::string(heading);
  return fmt::format("{} {}", kind, unquoted(name));
}

Sections read_sections(const std::string& path) {
  if (access(path.c_str(), F_OK) != 0) return {};
  const std::string text = read_file(path, 16 * kMiB);
  Sections sections;
  Section* section = nullptr;
  std::string parent;  // the last key, if it has no value: deeper lines are nested under it
  size_t parent_indentation = 0;
  for (const IniLine& line : at_place(path, [&] { return parse_ini(text, Comments::whole_lines); })) {
    if (line.kind == IniLine::Kind::heading) {
      section = &sections[section_name(line.name)];
      parent.clear();
    }
    if (!section || line.kind != IniLine::Kind::assignment) continue;
    const std::string key = lower_case(line.name);
    if (!parent.empty() && line.indentation > parent_indentation) {
      section->emplace(fmt::format("{}.{}", parent, key), line.value);
    } else {
      section->emplace(key, line.value);
      parent = line.value.empty() || line.value.find_first_of("#;") == 0 ? key : "";
      parent_indentation = line.indentation;
    }
  }
  return sections;
}

// What the two files say about the chosen profile.
struct Profile {
  std::string name;
  Section credentials;
  Section config;
  std::optional<Section> services;  // the section that it names, if there is one

  std::string operator[](const std::string& key) const {
    return first_of({value_in(credentials, key), value_in(config, key)});
  }
};

Profile read_profile(const RemoteOptions& options) {
  Profile profile{first_of(
      {options.s3_profile, environment("AWS_PROFILE"), environment("AWS_DEFAULT_PROFILE"), "default"})};
  const Sections credentials =
      read_sections(first_of({environment("AWS_SHARED_CREDENTIALS_FILE"), in_home(".aws/credentials")}));
  const Sections config = read_sections(first_of({environment("AWS_CONFIG_FILE"), in_home(".aws/config")}));

  bool found = profile.name == "default";
  // Each file has its own way to head a profile, and people mix them up.
  const auto find = [&](const Sections& file, const std::string& proper, const std::string& mistaken) {
    const auto section = file.find(file.contains(proper) ? proper : mistaken);
    found |= section != file.end();
    return section == file.end() ? Section() : section->second;
  };
  profile.credentials = find(credentials, profile.name, "profile " + profile.name);
  profile.config = find(config, "profile " + profile.name, profile.name);
  if (!found) fail(Cause::not_found, "there is no AWS profile '{}'", profile.name);
  if (const auto services = config.find("services " + profile["services"]); services != config.end())
    profile.services = services->second;
  return profile;
}

// Empty for Amazon's own.
std::string choose_endpoint(const RemoteOptions& options, const Profile& profile) {
  const std::string ignores = first_of(
      {environment("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"), profile["ignore_configured_endpoint_urls"]});
  if (!options.s3_endpoint.empty() || lower_case(ignores) == "true") return options.s3_endpoint;
  std::string given = first_of({environment("AWS_ENDPOINT_URL_S3"), environment("AWS_ENDPOINT_URL")});
  if (!given.empty()) return given;
  if (!profile["services"].empty() && !profile.services) {
    fail(Cause::not_found, "the AWS profile '{}' needs a section [services {}] in the config file",
         profile.name, profile["services"]);
  }
  // The last is not Amazon's: it is that of awscli-plugin-endpoint, which is older than `services`.
  return first_of({value_in(profile.services.value_or(Section()), "s3.endpoint_url"), profile["endpoint_url"],
                   profile["s3.endpoint_url"]});
}

bool is_ip_address(const std::string& host) {
  in_addr address{};
  return host.starts_with('[') || inet_pton(AF_INET, host.c_str(), &address) == 1;
}

S3Addressing choose_addressing(const RemoteOptions& options, const Profile& profile) {
  const std::string style =
      lower_case(first_of({options.s3_addressing, profile["s3.addressing_style"], "auto"}));
  if (style == "auto") return S3Addressing::automatic;
  if (style == "path") return S3Addressing::path;
  if (style == "virtual") return S3Addressing::virtual_host;
  if (!options.s3_addressing.empty())
    fail(Cause::usage, "--s3-addressing is auto, path or virtual, not '{}'", options.s3_addressing);
  fail(Cause::invalid, "addressing_style in the AWS profile '{}' must be auto, path or virtual, not '{}'",
       profile.name, style);
}

// A server's certificate covers one more label, so under TLS a name with dots must go in the path.
bool fits_in_host(std::string_view bucket, bool has_tls) {
  const std::vector<std::string_view> labels = split(bucket, ".");
  return (labels.size() == 1 || !has_tls) &&
         std::all_of(labels.begin(), labels.end(), [](std::string_view label) {
           return !label.empty() && label.size() <= 63 && label.front() != '-' && label.back() != '-' &&
                  label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == label.npos;
         });
}

// The keys of two places are never mixed. Returns whether this one has any.
bool take_keys(const Section& place, S3Settings& settings) {
  settings.access_key = value_in(place, "aws_access_key_id");
  if (settings.access_key.empty()) return false;
  settings.secret_key = value_in(place, "aws_secret_access_key");
  settings.session_token = value_in(place, "aws_session_token");
  if (settings.secret_key.empty()) {
    fail(Cause::denied,
         "there is an AWS access key but no secret key beside it; set AWS_SECRET_ACCESS_KEY or "
         "aws_secret_access_key, or add --s3-anonymous");
  }
  return true;
}

// Goes through the sources in botocore's order. To skip one that we cannot use would be to act as someone
// else than the AWS tools do, or as nobody.
void choose_keys(const RemoteOptions& options, const Profile& profile, S3Settings& settings) {
  const bool is_named = !options.s3_profile.empty();
  const auto refuse = [&](const std::string& what, const std::string& value) {
    if (value.empty()) return;
    fail(Cause::denied,
         "the AWS profile '{0}' gets its keys through {1}, which bvpfs cannot do; first run "
         "eval \"$(aws configure export-credentials {2}--format env)\"{3}, or add --s3-anonymous for public "
         "data",
         profile.name, what, is_named ? fmt::format("--profile {} ", profile.name) : "",
         is_named ? fmt::format(" and use AWS_PROFILE={} in place of --s3-profile", profile.name) : "");
  };
  const auto refuse_settings = [&](std::initializer_list<const char*> keys) {
    for (const char* key : keys) refuse(key, profile[key]);
  };
  const auto refuse_variable = [&](const char* variable) { refuse(variable, environment(variable)); };

  const Section exported{{"aws_access_key_id", environment("AWS_ACCESS_KEY_ID")},
                         {"aws_secret_access_key", environment("AWS_SECRET_ACCESS_KEY")},
                         {"aws_session_token", environment("AWS_SESSION_TOKEN")}};
  if (!is_named && take_keys(exported, settings)) return;
  refuse_settings({"web_identity_token_file", "role_arn"});
  if (!is_named) refuse_variable("AWS_WEB_IDENTITY_TOKEN_FILE");
  refuse_settings({"sso_account_id", "sso_role_name"});
  if (take_keys(profile.credentials, settings)) return;
  refuse_settings({"login_session", "credential_process"});
  if (take_keys(profile.config, settings)) return;
  refuse_settings({"sso_session", "sso_start_url"});
  refuse_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  refuse_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
}

}  // namespace

bool is_region_name(std::string_view text) {
  return !text.empty() &&
         lower_case(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == text.npos;
}

S3Settings S3Settings::read(const RemoteOptions& options) {
  const Profile profile = read_profile(options);
  S3Settings settings;
  settings.region = first_of({options.s3_region, environment("AWS_REGION"), environment("AWS_DEFAULT_REGION"),
                              profile["region"], "us-east-1"});
  if (!is_region_name(settings.region)) fail(Cause::invalid, "'{}' is not an S3 region", settings.region);
  if (const std::string endpoint = choose_endpoint(options, profile); !endpoint.empty()) {
    settings.endpoint = at_place("the S3 endpoint", [&] {
      return Location::parse(endpoint.find("://") == endpoint.npos ? "https://" + endpoint : endpoint);
    });
  }
  settings.addressing = choose_addressing(options, profile);
  if (!options.s3_anonymous && !options.offline) choose_keys(options, profile, settings);
  return settings;
}

Location S3Settings::web_location(const Location& object, const std::string& in_region) const {
  Location result = endpoint.value_or(Location{
      .scheme = "https",
      .host = fmt::format("s3.{}.amazonaws.com{}", in_region, in_region.starts_with("cn-") ? ".cn" : "")});
  if (result.path.ends_with('/')) result.path.pop_back();
  const bool is_virtual =
      addressing == S3Addressing::automatic ? !endpoint : addressing == S3Addressing::virtual_host;
  if (is_virtual && !is_ip_address(result.host) && fits_in_host(object.host, result.scheme == "https")) {
    result.host.insert(0, object.host + '.');
  } else {
    result.path += '/' + object.host;
  }
  result.path += object.path;
  return result;
}

}  // namespace bvpfs
