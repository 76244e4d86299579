#include "backends/http/opener.h"

#include "backends/archive/member.h"
#include "backends/http/server_checks.h"
#include "core/base/log.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

// Some servers answer every unknown path with a page, which must not be kept as a block.
bool starts_like_html(const Span& span) {
  const std::string start = lower_case(trimmed(text_of(span.buffer->bytes()).substr(0, 64)));
  return start.starts_with("<!doctype html") || start.starts_with("<html");
}

}  // namespace

// The Transport's thread fills this in.
struct Opener::Opening {
  std::optional<ByteRange> range;
  std::optional<ObservedVersion> last;  // if set, the request only asks whether this still holds
  uint64_t max_bytes = kUnknownSize;

  ObservedVersion observed;
  bool is_whole = false;
  bool is_web_page = false;
  std::shared_ptr<Span> span;
  std::shared_ptr<File> spool;
  uint64_t spooled = 0;
};

void Opener::open(Run run) {
  const std::shared_ptr<Resource> resource = run.resource;
  const FileRead& read = run.reads.front();
  const auto opening = std::make_shared<Opening>();
  if (read.fit == FileRead::Fit::whole) opening->max_bytes = read.range.size;
  opening->range =
      whole_pages({read.range.offset, std::clamp<uint64_t>(run.hull().size, 1, kRunBytes)}, kUnknownSize);
  resource->parked.push_back(std::move(run));
  if (resource->parked.size() > 1) return;

  if (resource->entry) {
    opening->range.reset();
  } else if ((opening->last = catalog_.last_observed(*resource))) {
    opening->range = {0, 1};
  }
  Lane& lane = sender_.lane_of(*resource);
  Request request{.range = opening->range, .accepts_whole = true};
  request.begin = [this, opening, &lane, target = resource->target](const ObservedVersion& observed,
                                                                    bool whole, bool is_web_page) {
    opening->observed = observed;
    opening->is_whole = whole;
    opening->is_web_page = is_web_page;
    const Version& version = observed.version;
    if (version.has_size() && version.size > opening->max_bytes) return false;
    if (whole) {
      if (opening->last && version.has_size() && version.agrees_with(opening->last->version)) return false;
      if (!is_web_page && !std::exchange(lane.has_noted_no_ranges, true)) {
        log(Severity::notice, target->location.name() +
                                  ": the server does not send ranges, so the whole file is downloaded once");
      }
      opening->spool = std::make_shared<File>(File::temporary());
      if (version.has_size()) opening->spool->require_space(version.size);
    } else if (!opening->last) {
      const ByteRange& range = *opening->range;
      opening->span =
          std::make_shared<Span>(Span{{range.offset, std::min(range.size, version.size - range.offset)}});
      opening->span->buffer = span_memory_.allocate(opening->span->range.size);
    }
    return true;
  };
  request.data = [opening, target = resource->target](Bytes bytes) {
    if (opening->span) opening->span->append(bytes);
    if (!opening->spool) return;
    if ((opening->spooled += bytes.size()) > opening->max_bytes)
      fail_too_long(target->location.name(), opening->spooled, opening->max_bytes);
    if (opening->spooled % kRunBytes < bytes.size()) opening->spool->require_space(kRunBytes);
    opening->spool->write(bytes);
  };
  const uint64_t expected =
      opening->range ? std::min(opening->range->size, lane.typical_file_bytes) : kRunBytes;
  sender_.send(
      *resource, std::move(request), expected, nullptr, [this, resource, opening](const Outcome& outcome) {
        if (outcome.error || !resource->manifest || resource->has_checksums())
          return conclude(resource, *opening, outcome.error);
        if (!resource->manifest->witness && opening->observed.version.has_size() && !opening->is_web_page)
          resource->manifest->witness.emplace(resource->target, opening->observed.version);
        // Only a manifest that is unchanged after this answer shows that the block belongs to it.
        resource->manifest->check_waiters.emplace_back(
            [this, resource, opening](auto& error) { conclude(resource, *opening, error); });
        check_manifest(sender_, resource->manifest);
      });
}

void Opener::conclude(const std::shared_ptr<Resource>& resource, Opening& opening,
                      std::optional<Error> error) {
  Lane& lane = sender_.lane_of(*resource);
  std::vector<Run> parked = std::exchange(resource->parked, {});
  if (opening.spool) opening.observed.version.size = opening.spooled;
  try {
    if (error) throw Error(*error);
    if (resource->manifest && opening.is_web_page && opening.span && starts_like_html(*opening.span)) {
      fail(Cause::not_found, "{}: the server sent a web page in place of the block",
           resource->location().name());
    }
    resource->serves_ranges = !opening.is_whole;
    if (!resource->entry) {
      catalog_.pin(*resource, opening.observed);
      // A block is described by its first segment, which nothing may ever be read of.
      if (resource->manifest && opening.range->offset > 0) writer_.describe(*resource->entry);
    } else if (!resource->version->agrees_with(opening.observed.version)) {
      throw changed_error(resource->location());
    }
  } catch (const Error& failure) {
    for (Run& run : parked) run.refuse(failure);
    return;
  }
  if (!resource->version->tag && resource->version->size > 0 && !opening.is_web_page &&
      !std::exchange(lane.has_noted_no_versions, true)) {
    log(Severity::warning, resource->location().name() +
                               ": the server sends neither ETag nor Last-Modified, so a change that keeps "
                               "the size would go unnoticed");
  }

  resource->spool = opening.spool;
  if (opening.spool) {
    spooled_.push_back(resource);
    if (spooled_.size() > max_spools_) spooled_.pop_front();
    writer_.write_spool(resource);
  }
  if (const std::shared_ptr<Span>& span = opening.span) {
    lane.typical_file_bytes = (3 * lane.typical_file_bytes + span->range.size) / 4;
    span->ready = span->filled;
    resource->spans.emplace(span->range.offset, span);
  }
  on_open_(std::move(parked), opening.span);
}

void Opener::abandon() {
  max_spools_ = 0;
  spooled_.clear();
}

}  // namespace bvpfs
