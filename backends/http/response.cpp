#include "backends/http/response.h"

#include <curl/curl.h>
#include <xxhash.h>

#include <algorithm>
#include <ctime>

#include "core/base/text.h"

namespace bvpfs {
namespace {

int64_t seconds_of(const std::string& date) {
  return std::max<int64_t>(curl_getdate(date.c_str(), nullptr), 0);
}

}  // namespace

void Response::add_line(std::string_view line) {
  constexpr size_t kMaxHeaders = 256;
  if (line.starts_with("HTTP/")) {
    const std::vector<std::string_view> words = split(line, " ");
    *this = {};
    status_ = words.size() > 1 ? to_number<int>(words[1]).value_or(0) : 0;
    is_http1_ = line.starts_with("HTTP/1");
  } else if (const size_t colon = line.find(':'); colon != line.npos && headers_.size() < kMaxHeaders) {
    headers_[lower_case(line.substr(0, colon))] = trimmed(line.substr(colon + 1));
  }
}

void Response::add_explanation(Bytes body) {
  explanation_ += text_of(body).substr(0, kKiB - explanation_.size());
}

std::string Response::header(const std::string& lower_case_name) const {
  const auto found = headers_.find(lower_case_name);
  return found == headers_.end() ? "" : found->second;
}

std::optional<uint64_t> Response::content_length() const {
  return to_number<uint64_t>(header("content-length"));
}

std::optional<ByteRange> Response::content_range() const {
  const std::string text = lower_case(header("content-range"));
  const std::vector<std::string_view> parts = split(text, " =-/");
  if (parts.size() != 4 || parts[0] != "bytes") return std::nullopt;
  const std::optional<uint64_t> first = to_number<uint64_t>(parts[1]);
  const std::optional<uint64_t> last = to_number<uint64_t>(parts[2]);
  if (!first || !last || *last < *first || *last >= observed().version.size) return std::nullopt;
  return ByteRange{*first, *last - *first + 1};
}

ObservedVersion Response::observed() const {
  ObservedVersion result{.modified = seconds_of(header("last-modified")), .seen = seconds_of(header("date"))};
  if (result.seen == 0) result.seen = std::time(nullptr);

  std::string tag = header("etag");
  if (tag.starts_with("W/")) tag.erase(0, 2);
  // HTTP takes a date for a strong validator once it is a minute old, since the two clocks may differ.
  constexpr int64_t kSettledSeconds = 60;
  result.version.salt =
      tag.empty() && (result.modified == 0 || result.seen - result.modified < kSettledSeconds);
  if (tag.empty()) tag = header("last-modified");
  if (!tag.empty()) result.version.tag = XXH3_64bits(tag.data(), tag.size()) | 1;

  const std::string range = header("content-range");
  const std::optional<uint64_t> size =
      status_ == 200 ? content_length() : to_number<uint64_t>(range.substr(range.rfind('/') + 1));
  if (size && *size < kMaxFileBytes && !is_encoded()) result.version.size = *size;
  return result;
}

bool Response::is_redirect() const {
  return (status_ >= 301 && status_ <= 303) || status_ == 307 || status_ == 308;
}

bool Response::is_encoded() const {
  const std::string encodings = lower_case(header("content-encoding"));
  return std::ranges::any_of(split(encodings, ","), [](std::string_view name) {
    return name == "gzip" || name == "x-gzip" || name == "deflate" || name == "br" || name == "zstd";
  });
}

// nginx makes its ETag of the date and the size.
bool Response::is_dated_this_second() const {
  const ObservedVersion seen = observed();
  const std::string tag = header("etag");
  return seen.modified == seen.seen &&
         (tag.empty() || tag.ends_with(fmt::format("\"{:x}-{:x}\"", seen.modified, seen.version.size)));
}

bool Response::is_worth_retrying() const {
  return status_ == 408 || status_ == 425 || status_ == 429 || status_ >= 500 ||
         s3_code() == "RequestTimeout";
}

bool Response::has_marked_end() const {
  return !is_http1_ || content_length() || !header("transfer-encoding").empty();
}

// Only the code: the rest of an S3 error may quote keys and signatures.
std::string Response::s3_code() const {
  constexpr std::string_view kTag = "<Code>";
  const size_t tag = explanation_.find(kTag);
  if (tag == explanation_.npos) return "";
  const size_t start = tag + kTag.size();
  return explanation_.substr(start, std::min<size_t>(explanation_.find('<', start) - start, 64));
}

Error Response::refusal() const {
  const std::string code = s3_code();
  const std::string answer = fmt::format("HTTP {}{}{}", status_, code.empty() ? "" : " ", code);
  if (status_ == 404 || status_ == 410) return {Cause::not_found, fmt::format("not found ({})", answer)};
  if (status_ == 407) return {Cause::denied, fmt::format("the proxy wants a login ({})", answer)};
  if (status_ == 401 || status_ == 403) {
    return {Cause::denied, fmt::format("access denied ({}); check the URL and {}", answer,
                                       code.empty() ? "your login in ~/.netrc, --token-file or --header-file"
                                                    : "your AWS keys, or add --s3-anonymous")};
  }
  return {Cause::io, "the server answered " + answer};
}

}  // namespace bvpfs
