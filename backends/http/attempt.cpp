#include "backends/http/attempt.h"

#include <algorithm>

#include "core/base/text.h"

namespace bvpfs {

template <class Value>
void Attempt::set(CURLoption option, Value value) {
  if (const CURLcode code = curl_easy_setopt(easy_.get(), option, value); code != CURLE_OK) {
    fail(Cause::io, "libcurl refused option {}: {}", static_cast<int>(option), curl_easy_strerror(code));
  }
}

Attempt::Attempt(CURLM* multi, const Envelope& envelope, const Question& question, const CookieJar& cookies,
                 const RemoteOptions& options, void* tag, OnBody on_body)
    : multi_(multi), on_body_(std::move(on_body)) {
  set(CURLOPT_URL, envelope.location.url().c_str());
  if (!question.range.empty()) set(CURLOPT_RANGE, question.range.c_str());
  // With this option libcurl decodes a body that is compressed anyway, but it also refuses the words that
  // uploaders leave in Content-Encoding, such as aws-chunked.
  question.is_compressed ? set(CURLOPT_ACCEPT_ENCODING, "identity") : add_header("Accept-Encoding: identity");
  set(CURLOPT_SHARE, cookies.handle());
  set(CURLOPT_COOKIEFILE, "");  // names no file, but turns cookies on
  set(CURLOPT_USERAGENT, "bvpfs");
  set(CURLOPT_BUFFERSIZE, 120L * 1024);
  set(CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  // Otherwise giving up on an attempt waits for its DNS query, and so does every other transfer.
  set(CURLOPT_QUICK_EXIT, 1L);
#endif
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set(CURLOPT_PRIVATE, tag);
  set(CURLOPT_ERRORBUFFER, message_);
  set(CURLOPT_HEADERFUNCTION, take_header);
  set(CURLOPT_HEADERDATA, this);
  set(CURLOPT_WRITEFUNCTION, take_body);
  set(CURLOPT_WRITEDATA, this);
  secure(envelope, options);
  if (curl_multi_add_handle(multi_, easy_.get()) != CURLM_OK) fail(Cause::io, "libcurl refused a request");
}

void Attempt::add_header(const std::string& line) {
  curl_slist* const longer = curl_slist_append(headers_.get(), line.c_str());
  if (!longer) fail(Cause::io, "libcurl is out of memory");
  if (!headers_) headers_.reset(longer);
}

void Attempt::secure(const Envelope& envelope, const RemoteOptions& options) {
  // A request has one Cookie header, which the user's cookies share with the server's.
  std::string cookies;
  for (const std::string& header : envelope.headers) {
    constexpr std::string_view kCookie = "cookie: ";
    if (lower_case(header).starts_with(kCookie)) {
      cookies += (cookies.empty() ? "" : "; ") + header.substr(kCookie.size());
    } else {
      add_header(header);
    }
  }
  if (!cookies.empty()) set(CURLOPT_COOKIE, cookies.c_str());
  set(CURLOPT_HTTPHEADER, headers_.get());
  if (!envelope.location.user.empty() || !envelope.location.password.empty()) {
    set(CURLOPT_USERNAME, envelope.location.user.c_str());
    set(CURLOPT_PASSWORD, envelope.location.password.c_str());
  }
  if (!envelope.signing_region.empty())
    set(CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:s3", envelope.signing_region).c_str());
  if (!options.proxy.empty()) set(CURLOPT_PROXY, options.proxy.c_str());
  if (!options.ca_file.empty()) set(CURLOPT_CAINFO, options.ca_file.c_str());
  // With a folder of certificates beside the bundle, libcurl parses the bundle again for every connection.
  if (!options.ca_file.empty() || curl_version_info(CURLVERSION_NOW)->cainfo) {
    curl_easy_setopt(easy_.get(), CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }
}

Attempt::~Attempt() {
  curl_multi_remove_handle(multi_, easy_.get());
}

void Attempt::use_new_connection() {
  curl_easy_setopt(easy_.get(), CURLOPT_FRESH_CONNECT, 1L);
}

void Attempt::close_connection_afterwards() {
  curl_easy_setopt(easy_.get(), CURLOPT_FORBID_REUSE, 1L);
}

size_t Attempt::take_header(char* data, size_t, size_t size, void* self) {
  Attempt& attempt = *static_cast<Attempt*>(self);
  if (attempt.has_head_) return size;  // a trailer
  attempt.response_.add_line({data, size});
  attempt.has_head_ = trimmed({data, size}).empty() && attempt.response_.status() >= 200;
  // A server that counts connections may go on refusing this one.
  if (attempt.has_head_ && attempt.response_.is_overload()) attempt.close_connection_afterwards();
  return size;
}

size_t Attempt::take_body(char* data, size_t, size_t size, void* self) {
  Attempt& attempt = *static_cast<Attempt*>(self);
  const Bytes body = bytes_of({data, size});
  if (attempt.response_.status() < 300) return attempt.on_body_(attempt, body) ? size : 0;
  // Reading a short refusal to its end saves the connection.
  attempt.response_.add_explanation(body);
  return (attempt.refusal_bytes_ += size) <= 64 * kKiB ? size : 0;
}

std::string Attempt::redirect_url() const {
  const char* url = nullptr;
  curl_easy_getinfo(easy_.get(), CURLINFO_REDIRECT_URL, &url);
  return url ? url : "";
}

std::chrono::seconds Attempt::retry_after() const {
  curl_off_t seconds = 0;
  curl_easy_getinfo(easy_.get(), CURLINFO_RETRY_AFTER, &seconds);
  return std::chrono::seconds(std::clamp<curl_off_t>(seconds, 0, 1'000'000));
}

std::string Attempt::describe(CURLcode code) const {
  // The details of a bad proxy setting quote it, password and all.
  const std::string_view details = trimmed(message_);
  return details.empty() || details.find('@') != details.npos ? curl_easy_strerror(code)
                                                              : std::string(details);
}

}  // namespace bvpfs
