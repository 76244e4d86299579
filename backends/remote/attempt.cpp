#include "backends/remote/attempt.h"

#include <algorithm>

#include "core/text.h"

namespace bvpfs {

template <class Value>
void Attempt::set(CURLoption option, Value value) {
  if (const CURLcode code = curl_easy_setopt(easy_.get(), option, value); code != CURLE_OK) {
    fail(Cause::io, "libcurl refused option {}: {}", static_cast<int>(option), curl_easy_strerror(code));
  }
}

Attempt::Attempt(CURLM* multi, const Envelope& envelope, const std::optional<ByteRange>& range,
                 const RemoteOptions& options, void* tag, std::function<bool(Bytes)> on_body)
    : multi_(multi), on_body_(std::move(on_body)) {
  set(CURLOPT_URL, envelope.location.url().c_str());
  if (range) set(CURLOPT_RANGE, fmt::format("{}-{}", range->offset, range->offset + range->size - 1).c_str());
  // libcurl still decodes a body that is compressed in spite of this.
  set(CURLOPT_ACCEPT_ENCODING, "identity");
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

void Attempt::secure(const Envelope& envelope, const RemoteOptions& options) {
  for (const std::string& header : envelope.headers)
    headers_.reset(curl_slist_append(headers_.release(), header.c_str()));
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
  return size;
}

size_t Attempt::take_body(char* data, size_t, size_t size, void* self) {
  Attempt& attempt = *static_cast<Attempt*>(self);
  const Bytes body = bytes_of({data, size});
  if (attempt.response_.status() < 300) return attempt.on_body_(body) ? size : 0;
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
