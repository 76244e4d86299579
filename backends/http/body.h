// The bytes of one Request, pieced together from the responses to any number of attempts. Nothing is passed
// on unless the response shows that it is the asked range of the expected version.
#pragma once

#include "backends/http/request.h"
#include "backends/http/response.h"

namespace bvpfs {

class Body {
 public:
  enum class Verdict {
    take,
    enough,     // no more is wanted
    ask_again,  // in another way
    ask_later,  // once the file's date has passed
    range_ignored,
    wrong_range,
  };

  explicit Body(const Request& request);

  Question next_question() const;
  bool had_other_tag() const { return had_other_tag_; }
  uint64_t received() const { return received_; }
  bool is_catching_up() const { return skip_ > 0; }
  // `clean_end` is whether the last response ended without an error.
  bool is_complete(bool clean_end) const;

  // For a response of 200, 206 or 416. Throws if the file has changed or cannot be read safely.
  Verdict judge(const Response& response);
  // Returns false if this is more than the response announced.
  bool take(Bytes bytes);

 private:
  std::optional<ByteRange> next_range() const;
  void check_version(const Response& response, const Version& sent);
  Verdict judge_unsatisfiable(const Response& response, ObservedVersion observed);
  Verdict judge_part(const Response& response, const ObservedVersion& observed);
  Verdict judge_whole(const Response& response, const ObservedVersion& observed);
  Verdict accept(const Response& response, const ObservedVersion& observed);

  const Request& request_;
  bool whole_;
  bool is_open_ended_ = false;
  bool is_compressed_ = false;
  bool has_waited_ = false;
  bool had_other_tag_ = false;
  bool begun_ = false;
  Version version_;
  uint64_t wanted_ = kUnknownSize;
  uint64_t received_ = 0;
  uint64_t skip_ = 0;       // of this response: what an earlier one brought
  uint64_t announced_ = 0;  // of this response: what is still to come
};

}  // namespace bvpfs
