#include "backends/url.h"

#include <curl/curl.h>

#include <filesystem>
#include <memory>

#include "core/text.h"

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
  const size_t slashes = source.starts_with("//") ? 0 : source.find("://");
  if (slashes == source.npos) return source;
  const size_t host = source.find("//") + 2;
  std::string result = source.substr(0, source.find_first_of("?#", host));
  const size_t at = result.rfind('@', result.find('/', host));
  if (at != result.npos && at >= host) result.erase(host, at + 1 - host);
  return result;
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
