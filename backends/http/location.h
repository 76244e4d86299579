// An http, https or s3 URL, taken apart.
#pragma once

#include <string>
#include <string_view>

namespace bvpfs {

struct Location {
  std::string scheme;
  std::string host;   // the bucket, in S3
  std::string port;   // empty if it is the usual one
  std::string path;   // escaped, and starting with a slash
  std::string query;  // secret
  std::string user;   // secret
  std::string password;

  // These throw unless the result is an http, https or s3 URL.
  static Location parse(std::string_view url);
  // As parse(), but an S3 key is plain text, as other S3 tools take it.
  static Location typed(std::string_view source);
  Location resolve(std::string_view reference) const;

  std::string origin() const { return scheme + "://" + host + (port.empty() ? "" : ":" + port); }
  std::string name() const { return origin() + path; }  // free of secrets
  std::string url() const { return query.empty() ? name() : name() + '?' + query; }

  // The same for two URLs of one file that differ only in when they were signed.
  std::string identity() const;
  bool has_parameter(std::string_view lower_case_name) const;
};

// Escapes all but letters, digits, "-._~" and the slash, as SigV4 does.
std::string escaped_path(std::string_view path);

}  // namespace bvpfs
