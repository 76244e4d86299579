// S3 settings, from options, the usual environment variables and the files in ~/.aws.
#pragma once

#include <optional>

#include "backends/remote/location.h"
#include "backends/remote/options.h"

namespace bvpfs {

struct S3Settings {
  std::optional<Location> endpoint;  // absent for Amazon's own
  std::string region;
  std::string access_key;  // empty for anonymous access
  std::string secret_key;
  std::string session_token;

  static S3Settings read(const RemoteOptions& options);

  // Where an s3:// object is on the web.
  Location web_location(const Location& object, const std::string& in_region) const;
};

bool is_region_name(std::string_view text);

}  // namespace bvpfs
