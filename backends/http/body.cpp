#include "backends/http/body.h"

#include <algorithm>

namespace bvpfs {

Body::Body(const Request& request) : request_(request), whole_(!request.range), version_(request.expected) {}

std::optional<ByteRange> Body::next_range() const {
  if (whole_) return std::nullopt;
  return ByteRange{request_.range->offset + received_, std::min(wanted_, request_.range->size) - received_};
}

Question Body::next_question() const {
  const std::optional<ByteRange> range = next_range();
  if (!range) return {"", is_compressed_};
  return {fmt::format("{}-{}", range->offset,
                      is_open_ended_ && !begun_ ? "" : std::to_string(range->offset + range->size - 1)),
          is_compressed_};
}

bool Body::is_complete(bool clean_end) const {
  return wanted_ == kUnknownSize ? clean_end && skip_ == 0 : received_ == wanted_;
}

Body::Verdict Body::judge(const Response& response) {
  const ObservedVersion observed = response.observed();
  if (response.status() == 416) return judge_unsatisfiable(response, observed);
  if (begun_ || version_.has_size()) {
    check_version(response, observed.version);
  } else if (response.is_dated_this_second() && !std::exchange(has_waited_, true)) {
    return Verdict::ask_later;
  }
  if (response.status() == 206) return judge_part(response, observed);
  if (response.is_encoded() && !std::exchange(is_compressed_, true)) return Verdict::ask_again;
  return judge_whole(response, observed);
}

void Body::check_version(const Response& response, const Version& sent) {
  if (version_.agrees_with(sent)) return;
  const Target& target = *request_.target;
  if (response.status() == 206 && sent.size == version_.size &&
      target.owner->versions->tolerates(sent.tag, target.holds_manifest)) {
    had_other_tag_ = true;
    return;
  }
  // A hotel's network, or a login that has run out, says nothing of the file.
  if (response.status() == 200 && response.is_web_page())
    fail(Cause::denied, "{}: the server sent a web page in its place; it may want a login",
         target.location.name());
  throw changed_error(target.location);
}

Body::Verdict Body::judge_unsatisfiable(const Response& response, ObservedVersion observed) {
  if ((begun_ || version_.has_size()) && version_.size > 0) throw changed_error(request_.target->location);
  if (whole_) return Verdict::wrong_range;
  // Some servers refuse a range that only ends past the end, where HTTP would have them cut it.
  const bool starts_inside = observed.version.size > request_.range->offset;
  if (starts_inside && !std::exchange(is_open_ended_, true)) return Verdict::ask_again;
  if (request_.range->offset == 0 && !observed.version.has_size()) observed.version.size = 0;
  if (observed.version.size > request_.range->offset) return Verdict::wrong_range;
  // The answer has no tag, and the range lies past the end: only an empty file is known by its size alone.
  if (observed.version.size > 0) {
    fail(Cause::invalid, "{}: the data has only {} bytes", request_.target->location.name(),
         observed.version.size);
  }
  accept(response, observed);
  return Verdict::enough;
}

Body::Verdict Body::judge_part(const Response& response, const ObservedVersion& observed) {
  const std::optional<ByteRange> asked = next_range();
  const std::optional<ByteRange> sent = response.content_range();
  if (!asked || !sent || sent->offset != asked->offset || sent->size > asked->size ||
      response.content_length().value_or(sent->size) != sent->size) {
    return Verdict::wrong_range;
  }
  // A file that is stored compressed has no ranges of its plain bytes, and nor has one of unknown length.
  if (!observed.version.has_size()) {
    if (!request_.accepts_whole || begun_) return Verdict::range_ignored;
    whole_ = true;
    is_compressed_ = response.is_encoded();
    return Verdict::ask_again;
  }
  skip_ = 0;
  announced_ = sent->size;
  return accept(response, observed);
}

Body::Verdict Body::judge_whole(const Response& response, const ObservedVersion& observed) {
  if (!whole_ && (request_.range->offset > 0 || observed.version.size > request_.range->size)) {
    if (!request_.accepts_whole || begun_) return Verdict::range_ignored;
    whole_ = true;
  }
  if (!response.has_marked_end()) {
    fail(Cause::io,
         "{}: the server sends neither ranges nor a length, so a cut in the data would go unnoticed",
         request_.target->location.name());
  }
  skip_ = received_;
  announced_ = std::min(observed.version.size, version_.size);
  return accept(response, observed);
}

Body::Verdict Body::accept(const Response& response, const ObservedVersion& observed) {
  if (std::exchange(begun_, true)) return Verdict::take;
  if (!version_.has_size()) version_ = observed.version;
  wanted_ = whole_ ? version_.size : std::min(request_.range->size, version_.size - request_.range->offset);
  return request_.begin(observed, whole_, response.is_web_page()) ? Verdict::take : Verdict::enough;
}

bool Body::take(Bytes bytes) {
  if (bytes.size() > announced_) return false;
  announced_ -= bytes.size();
  const uint64_t skipped = std::min(skip_, bytes.size());
  skip_ -= skipped;
  received_ += bytes.size() - skipped;
  if (skipped < bytes.size()) request_.data(bytes.subspan(skipped));
  return true;
}

}  // namespace bvpfs
