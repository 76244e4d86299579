#pragma once

#include <curl/curl.h>

#include <memory>

namespace bvpfs {

// Cookies that servers set, kept in memory by libcurl. It must outlive the attempts that use it.
class CookieJar {
 public:
  CookieJar() { curl_share_setopt(share_.get(), CURLSHOPT_SHARE, CURL_LOCK_DATA_COOKIE); }
  CURLSH* handle() const { return share_.get(); }

 private:
  std::unique_ptr<CURLSH, decltype(&curl_share_cleanup)> share_{curl_share_init(), curl_share_cleanup};
};

}  // namespace bvpfs
