#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "core/base/bytes.h"

namespace bvpfs {

// An empty string leaves the choice to the environment. Paths are absolute.
struct RemoteOptions {
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
  bool offline = false;
  bool keeps_what_is_read = false;  // lists it, for Backends::keep()

  std::string disk_cache;  // its folder; empty for none
  uint64_t disk_cache_bytes = 10 * kGiB;

  std::vector<std::string> trusted_urls;  // their origins get credentials, besides a source's own
  // The sources are on several origins, so none can be told to be the one that a token is meant for.
  bool has_several_origins = false;
  std::string netrc_file;
  std::string token_file;
  std::string header_file;
  std::string ca_file;
  std::string proxy;

  std::string s3_endpoint;
  std::string s3_region;
  std::string s3_profile;
  std::string s3_addressing;
  bool s3_anonymous = false;
};

}  // namespace bvpfs
