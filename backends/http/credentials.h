// The user's secrets, and which server may see which.
#pragma once

#include <map>

#include "backends/http/s3.h"
#include "core/base/error.h"

namespace bvpfs {

// What goes into one HTTP request.
struct Envelope {
  Location location;  // http or https; its user and password are the ones to send
  std::vector<std::string> headers;
  std::string signing_region;  // if not empty, user and password are keys for SigV4
};

// Immutable and so thread-safe.
class Credentials {
 public:
  // Reads every file now, since a mount may give up its privileges later. A fault in a file that the user did
  // not name waits until it matters.
  explicit Credentials(const RemoteOptions& options);

  // `source` is the URL of the asset that the user named, or null if that is local. `s3_region` overrides the
  // settings unless it is empty.
  Envelope envelope(const Location& location, const Location* source,
                    const std::string& s3_region = "") const;

  std::string s3_endpoint() const { return s3_.endpoint ? s3_.endpoint->name() : ""; }
  const std::string& warning() const { return warning_; }  // for when the network is first used

 private:
  struct Login {
    std::string user;
    std::string password;
  };

  void read_netrc(const std::string& path);
  void read_headers(const std::string& path);
  bool is_named(const Location& location) const;
  bool is_trusted(const Location& location, const Location* source) const;
  Envelope s3_envelope(const Location& object, bool trusted, bool gets_headers,
                       const std::string& region) const;

  const bool has_several_origins_;
  std::vector<std::string> trusted_origins_;
  std::vector<std::string> headers_;
  bool has_authorization_ = false;       // among headers_
  std::map<std::string, Login> logins_;  // by host; the empty one is netrc's default
  std::string warning_;
  S3Settings s3_;
  std::optional<Error> s3_fault_;
};

}  // namespace bvpfs
