// S3 settings, from options, the usual environment variables and the files in ~/.aws.
#pragma once

#include <optional>

#include "backends/http/location.h"
#include "backends/http/options.h"

namespace bvpfs {

// Whether a bucket goes in the path or, if it fits there, in the host name. Automatic is the host name for
// Amazon alone.
enum class S3Addressing { automatic, path, virtual_host };

struct S3Settings {
  std::optional<Location> endpoint;  // absent for Amazon's own
  std::string region;
  std::string access_key;  // empty for anonymous access
  std::string secret_key;
  std::string session_token;
  S3Addressing addressing = S3Addressing::automatic;

  // Throws if a setting is wrong, or if the keys would have to come from a service or another program.
  static S3Settings read(const RemoteOptions& options);

  // Where an s3:// object is on the web.
  Location web_location(const Location& object, const std::string& in_region) const;
};

bool is_region_name(std::string_view text);

}  // namespace bvpfs
