// The head of an HTTP response, and what it means.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "backends/http/version.h"
#include "core/base/error.h"
#include "core/volume/store.h"

namespace bvpfs {

class Response {
 public:
  // Takes the lines as they arrive. A status line starts afresh, as after a proxy's own answer.
  void add_line(std::string_view line);
  // Keeps the start of the body of a refusal.
  void add_explanation(Bytes body);

  int status() const { return status_; }
  std::string header(const std::string& lower_case_name) const;  // empty if absent
  std::optional<uint64_t> content_length() const;
  std::optional<ByteRange> content_range() const;
  ObservedVersion observed() const;

  bool is_redirect() const;
  bool is_encoded() const;
  bool is_web_page() const { return header("content-type").starts_with("text/html"); }
  bool is_worth_retrying() const;
  bool is_overload() const { return status_ == 429 || status_ == 503; }
  // Its version is a date, and a write in the rest of that second would leave it the same.
  bool is_dated_this_second() const;
  bool has_marked_end() const;  // a body that is cut short can be told from a whole one
  Error refusal() const;

 private:
  std::string s3_code() const;

  int status_ = 0;
  bool is_http1_ = false;
  std::map<std::string, std::string> headers_;
  std::string explanation_;
};

}  // namespace bvpfs
