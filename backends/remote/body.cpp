#include "backends/remote/body.h"

#include <algorithm>

namespace bvpfs {

Body::Body(const Request& request) : request_(request), whole_(!request.range), version_(request.expected) {}

std::optional<ByteRange> Body::next_range() const {
  if (whole_) return std::nullopt;
  return ByteRange{request_.range->offset + received_, std::min(wanted_, request_.range->size) - received_};
}

bool Body::is_complete(bool clean_end) const {
  return wanted_ == kUnknownSize ? clean_end && skip_ == 0 : received_ == wanted_;
}

Body::Verdict Body::judge(const Response& response) {
  Sighting sighting = response.sighting();
  const bool is_pinned = begun_ || version_.has_size();
  if (response.status() == 416) {
    if (is_pinned && version_.size > 0) throw changed_error(request_.target->location);
    if (whole_) return Verdict::wrong_range;
    if (request_.range->offset == 0 && !sighting.version.has_size()) sighting.version.size = 0;
    if (sighting.version.size > request_.range->offset) return Verdict::wrong_range;
    // The answer has no tag, and the range lies past the end: only an empty file is known by its size alone.
    if (sighting.version.size > 0) {
      fail(Cause::invalid, "{}: the data has only {} bytes", request_.target->location.name(),
           sighting.version.size);
    }
    accept(response, sighting);
    return Verdict::enough;
  }
  if (is_pinned && !version_.agrees_with(sighting.version)) throw changed_error(request_.target->location);
  return response.status() == 206 ? judge_part(response, sighting) : judge_whole(response, sighting);
}

Body::Verdict Body::judge_part(const Response& response, const Sighting& sighting) {
  const std::optional<ByteRange> asked = next_range();
  const std::optional<ByteRange> sent = response.content_range();
  if (!asked || !sent || sent->offset != asked->offset || sent->size > asked->size ||
      response.content_length().value_or(sent->size) != sent->size) {
    return Verdict::wrong_range;
  }
  // A file that is stored compressed has no ranges of its plain bytes, and nor has one of unknown length.
  if (!sighting.version.has_size()) {
    if (!request_.accepts_whole || begun_) return Verdict::range_ignored;
    whole_ = true;
    return Verdict::ask_for_whole;
  }
  skip_ = 0;
  announced_ = sent->size;
  return accept(response, sighting);
}

Body::Verdict Body::judge_whole(const Response& response, const Sighting& sighting) {
  if (!whole_ && (request_.range->offset > 0 || sighting.version.size > request_.range->size)) {
    if (!request_.accepts_whole || begun_) return Verdict::range_ignored;
    whole_ = true;
  }
  if (!response.has_marked_end()) {
    fail(Cause::io,
         "{}: the server sends neither ranges nor a length, so a cut in the data would go unnoticed",
         request_.target->location.name());
  }
  skip_ = received_;
  announced_ = std::min(sighting.version.size, version_.size);
  return accept(response, sighting);
}

Body::Verdict Body::accept(const Response& response, const Sighting& sighting) {
  if (std::exchange(begun_, true)) return Verdict::take;
  if (!version_.has_size()) version_ = sighting.version;
  wanted_ = whole_ ? version_.size : std::min(request_.range->size, version_.size - request_.range->offset);
  const bool is_web_page = response.header("content-type").starts_with("text/html");
  return request_.begin(sighting, whole_, is_web_page) ? Verdict::take : Verdict::enough;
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
