// One HTTP exchange: a libcurl easy handle in a multi handle.
#pragma once

#include <curl/curl.h>

#include <functional>
#include <memory>

#include "backends/http/credentials.h"
#include "backends/http/request.h"
#include "backends/http/response.h"

namespace bvpfs {

class Attempt {
 public:
  // Must not throw. Returns false to stop.
  using OnBody = std::function<bool(const Attempt&, Bytes)>;

  // `tag` becomes CURLINFO_PRIVATE.
  Attempt(CURLM* multi, const Envelope& envelope, const Question& question, const CookieJar& cookies,
          const RemoteOptions& options, void* tag, OnBody on_body);
  Attempt(const Attempt&) = delete;
  ~Attempt();

  const CURL* handle() const { return easy_.get(); }
  const Response& response() const { return response_; }
  bool has_head() const { return has_head_; }

  // After a change of network, every open connection may be dead. libcurl would try each of them in turn, and
  // one of HTTP/2 for ever. Call the first before the attempt runs, and the second before giving it up.
  void use_new_connection();
  void close_connection_afterwards();

  // Once it has ended.
  std::string redirect_url() const;
  std::chrono::seconds retry_after() const;
  std::string describe(CURLcode code) const;

 private:
  static size_t take_header(char* data, size_t, size_t size, void* self);
  static size_t take_body(char* data, size_t, size_t size, void* self);

  template <class Value>
  void set(CURLoption option, Value value);
  void add_header(const std::string& line);
  void secure(const Envelope& envelope, const RemoteOptions& options);

  CURLM* const multi_;
  const OnBody on_body_;
  Response response_;
  bool has_head_ = false;
  uint64_t refusal_bytes_ = 0;
  char message_[CURL_ERROR_SIZE] = "";
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace bvpfs
