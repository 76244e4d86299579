#include "backends/url.h"

#include <curl/curl.h>

#include <filesystem>
#include <memory>

#include "core/base/text.h"

namespace bvpfs {

std::string scheme_of(std::string_view url) {
  const size_t colon = url.find(':');
  if (colon == url.npos) return {};
  std::string scheme = lower_case(url.substr(0, colon));
  return scheme.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-.") == url.npos ? scheme : "";
}

bool is_url(std::string_view source) {
  const std::string scheme = scheme_of(source);
  return (scheme == "http" || scheme == "https" || scheme == "s3") &&
         source.substr(scheme.size()).starts_with("://");
}

std::string without_secrets(const std::string& source) {
  const size_t slashes = source.find("://");
  if (slashes == source.npos || scheme_of(source) == "s3") return source;  // an S3 key is plain text
  std::string result = source;
  const size_t host = slashes + 3;
  const size_t path = source.find_first_of("/?#", host);
  size_t at = source.rfind('@', path);
  // A port that is no number is the start of a password with an unescaped slash or the like.
  if (const size_t colon = source.find(':', host); at == source.npos && colon < path && source[host] != '[' &&
                                                   source.find_first_not_of("0123456789", colon + 1) < path) {
    at = source.find('@', host);
  }
  if (at != source.npos && at >= host) result.erase(host, at + 1 - host);
  return result.substr(0, result.find_first_of("?#", host));
}

std::string percent_decoded(std::string_view text) {
  if (text.find('%') == text.npos) return std::string(text);
  int length = 0;
  const std::unique_ptr<char, decltype(&curl_free)> decoded(
      curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &length), curl_free);
  if (!decoded) throw std::bad_alloc();
  return {decoded.get(), static_cast<size_t>(length)};
}

std::string normal_path(std::string_view path) {
  return std::filesystem::path(path).lexically_normal();
}

bool is_normal_path(std::string_view path) {
  char previous = '/';
  for (const char letter : path) {
    if (previous == '/' && (letter == '.' || letter == '/')) return false;
    previous = letter;
  }
  return true;
}

}  // namespace bvpfs
