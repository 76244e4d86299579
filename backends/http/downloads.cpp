// The half of the Downloader that sends requests and takes in their results.
#include "backends/archive/member.h"
#include "backends/http/downloader.h"
#include "core/base/checksum.h"
#include "core/base/log.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

// How often a request tells the planner what has arrived.
constexpr uint64_t kProgressStep = 128 * kKiB;
constexpr size_t kMaxKeptSpools = 16;

// Until the disk cache has its pages, later wants find them in the span.
void retire(Resource& resource, const std::shared_ptr<Span>& span) {
  const auto found = resource.spans.find(span->range.offset);
  if (found != resource.spans.end() && found->second == span) resource.spans.erase(found);
}

// Asks for next to nothing, to hear that the file is there and unchanged.
Request probe() {
  return {.range = ByteRange{0, 1},
          .accepts_whole = true,
          .begin = [](const ObservedVersion&, bool whole, bool) { return !whole; },
          .data = [](Bytes) {}};
}

// Some servers answer every unknown path with a page, which must not be kept as a block.
bool starts_like_html(const Span& span) {
  const std::string start = lower_case(trimmed(text_of(span.buffer->bytes()).substr(0, 64)));
  return start.starts_with("<!doctype html") || start.starts_with("<html");
}

}  // namespace

// `progress` and `end` run on the planner's thread. The request is for `resource` unless it has a target.
void Downloader::send(const Resource& resource, Request request, uint64_t expected_bytes,
                      std::function<void(uint64_t)> progress, std::function<void(const Outcome&)> end) {
  struct State {
    Lane& lane;
    LinkWindow::Flight flight;
    std::function<void(uint64_t)> progress;
    uint64_t received = 0;  // for the Transport's thread

    void report(uint64_t bytes) {
      lane.window.advance(flight, bytes);
      if (progress) progress(bytes);
    }
  };
  Lane& lane = lane_of(resource);
  const auto state =
      std::make_shared<State>(State{lane, lane.window.start(expected_bytes), std::move(progress)});

  if (!request.target) {
    request.target = resource.target;
    request.expected = *resource.version;
  }
  request.begin = [state, begin = std::move(request.begin)](const ObservedVersion& observed, bool whole,
                                                            bool is_web_page) {
    state->flight.answered = Clock::now();
    return !begin || begin(observed, whole, is_web_page);
  };
  request.data = [this, state, data = std::move(request.data)](Bytes bytes) {
    data(bytes);
    const uint64_t before = std::exchange(state->received, state->received + bytes.size());
    if (state->received / kProgressStep == before / kProgressStep) return;
    planner_.post([state, received = state->received] { state->report(received); });
  };
  request.end = [this, state, on_end = std::move(end)](Outcome outcome) mutable {
    planner_.post([this, state, conclusion = std::move(on_end), result = std::move(outcome)] {
      state->report(state->received);
      state->lane.window.end(state->flight);
      state->lane.window.throttle = result.throttle;
      conclusion(result);
      if (result.server_is_silent) refuse_queued(state->lane, [&](auto&) { return *result.error; });
    });
  };
  transport_.start(std::move(request));
}

void Downloader::download(const std::shared_ptr<Resource>& resource, const std::shared_ptr<Span>& span) {
  try {
    span->buffer = span_memory_.allocate(span->range.size);
  } catch (const Error& error) {
    return conclude(resource, span, {error});
  }
  send(
      *resource, {.range = span->range, .data = [span](Bytes bytes) { span->append(bytes); }},
      span->range.size, [this, span](uint64_t ready) { note_progress(*span, ready); },
      [this, resource, span](const Outcome& outcome) { conclude(resource, span, outcome); });
}

void Downloader::note_progress(Span& span, uint64_t ready) {
  span.ready = ready;
  std::erase_if(span.waiters, [&](const Span::Waiter& waiter) {
    if (waiter.needs > ready) return false;
    if (--waiter.assembly->unready_spans == 0) deliver(waiter.assembly);
    return true;
  });
}

void Downloader::conclude(const std::shared_ptr<Resource>& resource, const std::shared_ptr<Span>& span,
                          const Outcome& outcome) {
  const uint64_t sound = outcome.error ? span->ready / kCachePageBytes * kCachePageBytes : span->ready;
  if (outcome.error) retire(*resource, span);
  if (outcome.had_other_tag && !resource->has_checksums()) {
    if (!outcome.error) resource->unvouched.push_back(span);
  } else if ((sound > 0 || !outcome.error) && !span->is_invalidated) {
    write_out(resource, span, sound);
  }
  if (outcome.range_ignored) resource->serves_ranges = false;
  for (const Span::Waiter& waiter : std::exchange(span->waiters, {})) {
    Want& want = waiter.assembly->want;
    if (!outcome.range_ignored) {
      want.refuse(*outcome.error);
    } else if (want.done) {
      enqueue({resource, Priority::blocking, {std::exchange(want, {})}}, false);
    }
  }
}

void Downloader::write_out(const std::shared_ptr<Resource>& resource, const std::shared_ptr<Span>& span,
                           uint64_t bytes) {
  unwritten_bytes_ += bytes;
  writer_.post([this, resource, span, bytes] {
    cache_.write(*resource->entry, span->range.offset, span->buffer->bytes().first(bytes));
    planner_.post([this, resource, span, bytes] {
      unwritten_bytes_ -= bytes;
      retire(*resource, span);
    });
  });
}

// The first request for a file, which tells its version, or a download of all of it. The Transport's thread
// fills this in.
struct Downloader::Opening {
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

void Downloader::open(Run run) {
  const std::shared_ptr<Resource> resource = run.resource;
  const Want& want = run.wants.front();
  const auto opening = std::make_shared<Opening>();
  if (want.fit == Want::Fit::whole) opening->max_bytes = want.range.size;
  opening->range =
      whole_pages({want.range.offset, std::clamp<uint64_t>(run.hull().size, 1, kRunBytes)}, kUnknownSize);
  resource->parked.push_back(std::move(run));
  if (resource->parked.size() > 1) return;

  if (resource->entry) {
    opening->range.reset();
  } else if ((opening->last = catalog_.last_observed(*resource))) {
    opening->range = {0, 1};
  }
  Lane& lane = lane_of(*resource);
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
  send(*resource, std::move(request), expected, nullptr, [this, resource, opening](const Outcome& outcome) {
    if (outcome.error || !resource->manifest || resource->has_checksums())
      return conclude(resource, *opening, outcome.error);
    if (!resource->manifest->witness && opening->observed.version.has_size() && !opening->is_web_page)
      resource->manifest->witness.emplace(resource->target, opening->observed.version);
    // Only a manifest that is unchanged after this answer shows that the block belongs to it.
    resource->manifest->check_waiters.emplace_back(
        [this, resource, opening](auto& error) { conclude(resource, *opening, error); });
    check_manifest(resource->manifest);
  });
}

void Downloader::conclude(const std::shared_ptr<Resource>& resource, Opening& opening,
                          std::optional<Error> error) {
  Lane& lane = lane_of(*resource);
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
      if (resource->manifest && opening.range->offset > 0)
        writer_.post([this, resource] { cache_.write(*resource->entry, 0, {}); });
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
  if (opening.spool) keep_spool(resource);
  if (const std::shared_ptr<Span>& span = opening.span) {
    lane.typical_file_bytes = (3 * lane.typical_file_bytes + span->range.size) / 4;
    span->ready = span->filled;
    resource->spans.emplace(span->range.offset, span);
    conclude(resource, span,
             {.had_other_tag = resource->target->holds_manifest && resource->owner().versions->has_drifted});
  }
  for (auto run = parked.rbegin(); run != parked.rend(); ++run) enqueue(std::move(*run), true);
}

void Downloader::keep_spool(const std::shared_ptr<Resource>& resource) {
  if (!is_abandoned_) spooled_.push_back(resource);
  if (spooled_.size() > kMaxKeptSpools) spooled_.pop_front();
  const uint64_t size = resource->version->size;
  if (!cache_.could_hold(size)) return;
  writer_.post([this, resource, size, spool = resource->spool] {
    try {
      const Buffer buffer = memory_.allocate(std::min(size, kRunBytes));
      for (uint64_t at = 0; at < size; at += buffer.size()) {
        const MutableBytes piece = buffer.bytes().first(std::min(buffer.size(), size - at));
        spool->read_at(at, piece);
        if (!cache_.write(*resource->entry, at, piece)) return;
      }
    } catch (const Error& error) {
      return log(Severity::warning, error.what());
    }
    planner_.post([resource] { resource->spool.reset(); });
  });
}

// One check answers all who came before it was sent.
void Downloader::check_manifest(const std::shared_ptr<Resource>& manifest) {
  if (manifest->check_waiters.empty() || std::exchange(manifest->is_being_checked, true)) return;
  std::vector<Request> requests{probe()};
  // Where a tag is a hash, only the date shows that the same manifest came with other blocks.
  requests[0].begin = [manifest, modified = manifest->observed.modified](const ObservedVersion& observed,
                                                                         bool whole, bool) {
    if (observed.modified != modified) throw changed_error(manifest->location());
    return !whole;
  };
  // Blocks may also be replaced under the same manifest, and keep their old dates.
  if (manifest->witness) {
    Request& request = requests.emplace_back(probe());
    std::tie(request.target, request.expected) = *manifest->witness;
  }

  struct Check {
    size_t unanswered;
    decltype(manifest->check_waiters) check_waiters;
    std::optional<Error> error;
  };
  const auto check =
      std::make_shared<Check>(Check{requests.size(), std::exchange(manifest->check_waiters, {})});
  for (Request& request : requests) {
    const bool is_witness = request.target != nullptr;
    send(*manifest, std::move(request), 0, nullptr,
         [this, manifest, check, is_witness](const Outcome& outcome) {
           // That one block has gone, or fails, spoils only its own reads.
           if (is_witness && outcome.error && outcome.error->cause() != Cause::stale) {
             manifest->witness.reset();
           } else if (!check->error) {
             check->error = outcome.error;
           }
           if (--check->unanswered > 0) return;
           manifest->is_being_checked = false;
           for (const auto& tell : check->check_waiters) tell(check->error);
           if (check->error) {
             for (const auto& tell : std::exchange(manifest->check_waiters, {})) tell(check->error);
           }
           check_manifest(manifest);
         });
  }
}

std::vector<uint64_t> Downloader::checksums_on_server(const std::shared_ptr<Resource>& resource,
                                                      const std::vector<ByteRange>& ranges) {
  struct Answer {
    RunningChecksum sum;
    std::promise<std::optional<Error>> error;
  };
  std::vector<std::shared_ptr<Answer>> answers;
  std::vector<Request> requests(std::max<size_t>(ranges.size(), 1), probe());
  for (size_t index = 0; index < requests.size(); ++index) {
    const auto answer = answers.emplace_back(std::make_shared<Answer>());
    if (!ranges.empty())
      requests[index] = {.range = ranges[index], .begin = [](auto&, bool, bool) { return true; }};
    requests[index].data = [answer](Bytes bytes) { answer->sum.add(bytes); };
    requests[index].end = [answer](const Outcome& outcome) { answer->error.set_value(outcome.error); };
  }
  planner_.call([&] {
    for (Request& request : requests) {
      request.target = resource->target;
      request.expected = *resource->version;
      transport_.start(std::move(request));
    }
  });
  std::vector<uint64_t> sums;
  for (const std::shared_ptr<Answer>& answer : answers) {
    if (const std::optional<Error> error = answer->error.get_future().get()) throw Error(*error);
    sums.push_back(answer->sum.value());
  }
  sums.resize(ranges.size());
  return sums;
}

}  // namespace bvpfs
