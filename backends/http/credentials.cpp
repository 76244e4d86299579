#include "backends/http/credentials.h"

#include <unistd.h>

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "backends/http/environment.h"
#include "core/base/file.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

constexpr std::string_view kSha256OfNothing =
    "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

std::vector<std::string> read_lines(const std::string& path) {
  const std::string text = read_file(path, kMiB);
  const std::vector<std::string_view> lines = at_place(path, [&] { return lines_of(text); });
  return {lines.begin(), lines.end()};
}

std::string read_token(const std::string& path) {
  std::vector<std::string> lines = read_lines(path);
  std::erase(lines, "");
  if (lines.size() != 1) fail(Cause::invalid, "{}: a token file holds the token alone, on one line", path);
  return lines[0];
}

bool is_authorization(std::string_view header) {
  return lower_case(header).starts_with("authorization:");
}

std::string header_line(std::string_view name, std::string_view value) {
  return fmt::format("{}: {}", name, on_one_line(trimmed(value)));
}

}  // namespace

Credentials::Credentials(const RemoteOptions& options) : has_several_origins_(options.has_several_origins) {
  for (const std::string& url : options.trusted_urls)
    trusted_origins_.push_back(Location::typed(url).origin());
  if (!options.header_file.empty()) read_headers(options.header_file);
  has_authorization_ = std::any_of(headers_.begin(), headers_.end(), is_authorization);

  const std::string token =
      options.token_file.empty() ? environment("BVPFS_TOKEN") : read_token(options.token_file);
  if (!token.empty() && !std::exchange(has_authorization_, true)) {
    headers_.push_back(
        header_line("Authorization", lower_case(token).starts_with("bearer ") ? token : "Bearer " + token));
  }

  try {
    read_netrc(first_of({options.netrc_file, environment("NETRC"), in_home(".netrc")}));
  } catch (const Error& error) {
    if (!options.netrc_file.empty()) throw;
    if (error.cause() != Cause::not_found)
      warning_ = fmt::format("no logins are taken from {}", error.what());
  }
  if (has_several_origins_ && trusted_origins_.empty() && (!headers_.empty() || logins_.contains(""))) {
    warning_ =
        "the sources are on several servers, so none is sent your token, headers or default login; "
        "name the one that they are for with --trust URL";
  }
  try {
    s3_ = S3Settings::read(options);
  } catch (const Error& error) {
    s3_fault_ = error;
  }
}

void Credentials::read_headers(const std::string& path) {
  size_t number = 0;
  for (const std::string_view line : read_lines(path)) {
    ++number;
    if (line.empty() || line.starts_with('#')) continue;
    const size_t colon = line.find(':');
    const std::string_view name = trimmed(line.substr(0, colon));
    if (colon == line.npos || name.empty() || name.find_first_of(" \t") != name.npos) {
      fail(Cause::invalid, "{}: line {} is not 'Name: value'", path, number);
    }
    // Headers copied from a browser include these, which are ours to choose.
    if (const std::string lower = lower_case(name); lower == "range" || lower == "accept-encoding") continue;
    headers_.push_back(header_line(name, line.substr(colon + 1)));
  }
}

// libcurl reads netrc too, but only at each request, and it offers the default entry to any host.
void Credentials::read_netrc(const std::string& path) {
  std::stringstream words;
  bool in_macro = false;
  for (const std::string& line : read_lines(path)) {
    in_macro = line.starts_with("macdef") || (in_macro && !line.empty());
    if (!in_macro && !line.starts_with('#')) words << line << '\n';
  }
  Login ignored;
  Login* login = &ignored;
  for (std::string word, value; words >> word;) {
    word = lower_case(word);
    value.clear();
    if (word == "machine" || word == "login" || word == "password" || word == "account")
      words >> std::quoted(value);
    if (word == "machine" || word == "default") {
      const auto [entry, is_new] = logins_.try_emplace(lower_case(value));
      login = is_new ? &entry->second : &ignored;
    }
    if (word == "login") login->user = value;
    if (word == "password") login->password = value;
  }
}

bool Credentials::is_named(const Location& location) const {
  return std::ranges::find(trusted_origins_, location.origin()) != trusted_origins_.end();
}

bool Credentials::is_trusted(const Location& location, const Location* source) const {
  if (is_named(location)) return true;
  if (!source) return false;
  const bool is_upgrade =
      source->scheme == "http" && source->port.empty() && location.origin() == "https://" + source->host;
  return is_upgrade || location.origin() == source->origin();
}

Envelope Credentials::envelope(const Location& location, const Location* source,
                               const std::string& s3_region) const {
  const bool trusted = is_trusted(location, source);
  // These say nothing of the server that they are for.
  const bool gets_unbound_secrets = trusted && (!has_several_origins_ || is_named(location));
  if (location.scheme == "s3")
    return s3_envelope(location, trusted, gets_unbound_secrets, first_of({s3_region, s3_.region}));

  Envelope result{location};
  if (gets_unbound_secrets) result.headers = headers_;
  if (source && trusted && location.host == source->host && location.user.empty()) {
    result.location.user = source->user;
    result.location.password = source->password;
  }
  if ((gets_unbound_secrets && has_authorization_) || !result.location.password.empty()) return result;

  // A netrc entry names no port or scheme. So it is not for another port of the source's host, and is sent in
  // the clear only if the user chose plain HTTP.
  const bool is_safe = location.scheme == "https" || (source && source->scheme == "http");
  const bool is_other_host = !source || location.host != source->host;
  auto login = trusted || (is_safe && is_other_host) ? logins_.find(location.host) : logins_.end();
  if (login == logins_.end() && gets_unbound_secrets) login = logins_.find("");
  if (login != logins_.end() &&
      (result.location.user.empty() || result.location.user == login->second.user)) {
    result.location.user = login->second.user;
    result.location.password = login->second.password;
  }
  return result;
}

Envelope Credentials::s3_envelope(const Location& object, bool trusted, bool gets_headers,
                                  const std::string& region) const {
  if (s3_fault_) throw Error(*s3_fault_);
  Envelope result{s3_.web_location(object, region)};
  if (!trusted) return result;
  if (gets_headers)
    std::remove_copy_if(headers_.begin(), headers_.end(), std::back_inserter(result.headers),
                        is_authorization);
  if (s3_.access_key.empty()) return result;
  result.location.user = s3_.access_key;
  result.location.password = s3_.secret_key;
  result.signing_region = region;
  result.headers.push_back(header_line("x-amz-content-sha256", kSha256OfNothing));
  if (!s3_.session_token.empty())
    result.headers.push_back(header_line("x-amz-security-token", s3_.session_token));
  return result;
}

}  // namespace bvpfs
