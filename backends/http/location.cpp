#include "backends/http/location.h"

#include <curl/curl.h>

#include <algorithm>
#include <cctype>
#include <memory>

#include "backends/url.h"
#include "core/base/error.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

// A percent sign that starts an escape is kept if `keep_escapes`.
std::string escaped(std::string_view text, std::string_view punctuation, bool keep_escapes) {
  const auto is_hex = [&](size_t at) {
    return at < text.size() && std::isxdigit(static_cast<uint8_t>(text[at]));
  };
  std::string result;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<uint8_t>(text[at]);
    if ((byte < 0x80 && std::isalnum(byte)) || punctuation.find(text[at]) != punctuation.npos ||
        (keep_escapes && byte == '%' && is_hex(at + 1) && is_hex(at + 2))) {
      result += text[at];
    } else {
      result += fmt::format("%{:02X}", byte);
    }
  }
  return result;
}

class Parser {
 public:
  // A second URL is resolved against the first. People and writers leave spaces and the like unescaped.
  void add(std::string_view url) {
    const CURLUcode code =
        curl_url_set(handle_.get(), CURLUPART_URL, escaped(url, "-._~:/?#[]@!$&'()*+,;=", true).c_str(),
                     CURLU_NON_SUPPORT_SCHEME);
    if (code != CURLUE_OK) fail(Cause::invalid, "a URL is malformed: {}", curl_url_strerror(code));
  }

  Location location() const {
    Location result{part(CURLUPART_SCHEME),
                    part(CURLUPART_HOST),
                    part(CURLUPART_PORT, CURLU_NO_DEFAULT_PORT),
                    part(CURLUPART_PATH),
                    part(CURLUPART_QUERY),
                    percent_decoded(part(CURLUPART_USER)),
                    percent_decoded(part(CURLUPART_PASSWORD))};
    if (!is_url(result.origin()))
      fail(Cause::denied, "a remote source may not lead to a '{}:' URL", result.scheme);
    if (result.scheme == "s3") {
      result.path = escaped_path(percent_decoded(result.path));
      result.query.clear();
      // libcurl would resolve it, and where the bucket is part of the path, sign a request for another one.
      if ((result.path + '/').find("/../") != std::string::npos)
        fail(Cause::denied, "an S3 key may not have '..' as a part");
    } else {
      result.host = lower_case(result.host);
    }
    return result;
  }

 private:
  std::string part(CURLUPart which, unsigned flags = 0) const {
    char* text = nullptr;
    curl_url_get(handle_.get(), which, &text, flags);
    const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
    return text ? text : "";
  }

  std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> handle_{curl_url(), curl_url_cleanup};
};

std::string name_of(std::string_view parameter) {
  return lower_case(parameter.substr(0, parameter.find('=')));
}

// Of S3, Google Cloud Storage, CloudFront and Azure.
bool is_part_of_signature(const std::string& name) {
  constexpr std::string_view kNames[] = {
      "signature", "expires", "awsaccesskeyid", "googleaccessid", "policy", "key-pair-id", "sig", "se", "st",
      "skt",       "ske"};
  return name.starts_with("x-amz-") || name.starts_with("x-goog-") ||
         std::find(std::begin(kNames), std::end(kNames), name) != std::end(kNames);
}

}  // namespace

std::string escaped_path(std::string_view path) {
  return escaped(path, "-._~/", false);
}

Location Location::parse(std::string_view url) {
  Parser parser;
  parser.add(url);
  return parser.location();
}

Location Location::typed(std::string_view source) {
  constexpr size_t kBucket = std::string_view("s3://").size();
  return scheme_of(source) == "s3" ? parse("s3://" + escaped_path(source.substr(kBucket))) : parse(source);
}

Location Location::resolve(std::string_view reference) const {
  Parser parser;
  parser.add(name());
  parser.add(reference);
  return parser.location();
}

bool Location::has_parameter(std::string_view lower_case_name) const {
  const std::vector<std::string_view> parameters = split(query, "&");
  return std::any_of(parameters.begin(), parameters.end(),
                     [&](auto one) { return name_of(one) == lower_case_name; });
}

std::string Location::identity() const {
  const bool is_signed = has_parameter("x-amz-signature") || has_parameter("x-goog-signature") ||
                         has_parameter("signature") || has_parameter("sig");
  std::string result = user + '@' + name() + '?';
  for (const std::string_view parameter : split(query, "&")) {
    if (!is_signed || !is_part_of_signature(name_of(parameter))) result += fmt::format("{}&", parameter);
  }
  return result;
}

}  // namespace bvpfs
