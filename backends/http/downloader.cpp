#include "backends/http/downloader.h"

#include "backends/http/page_map.h"
#include "backends/http/server_checks.h"

namespace bvpfs {
namespace {

// If memory stays taken this long, whoever holds it may be waiting for the next fetch.
constexpr std::chrono::milliseconds kPatienceWithHolders{100};

}  // namespace

Downloader::Downloader(const RemoteOptions& options, const Credentials& credentials, MemoryPool& memory,
                       Statistics& statistics)
    : options_(options),
      memory_(memory),
      statistics_(statistics),
      cache_(options.disk_cache, options.disk_cache_bytes),
      catalog_(cache_, options, credentials.s3_endpoint(),
               [this](const CacheEntry& record) { writer_.describe(record); }),
      span_memory_(memory, [this] { planner_.post([] {}); }),
      sender_(transport_, planner_,
              [this](Lane& lane, const Error& error) { refuse_queued(lane, [&](auto&) { return error; }); }),
      opener_(sender_, catalog_, writer_, span_memory_, std::bind_front(&Downloader::resume, this)),
      keeper_(cache_, catalog_, writer_, sender_, planner_),
      transport_(options, credentials, statistics),
      writer_(cache_, planner_, memory),
      planner_([this] { return pump(); }) {}

Downloader::~Downloader() {
  abandon();
  planner_.finish();
  writer_.finish();
}

void Downloader::fetch(std::vector<FileRead> reads, Priority priority) {
  planner_.post([this, runs = group_into_runs(std::move(reads), priority)]() mutable {
    for (Run& run : runs) enqueue(std::move(run), false);
  });
}

std::future<Delivery> Downloader::fetch_blocking(FileRead read) {
  const auto promise = std::make_shared<std::promise<Delivery>>();
  read.done = [promise](Delivery delivery) { promise->set_value(std::move(delivery)); };
  read.may_block = true;
  std::future<Delivery> future = promise->get_future();
  fetch({std::move(read)}, Priority::blocking);
  return future;
}

void Downloader::promote(std::vector<FileRead> reads) {
  planner_.post([this, promoted = std::move(reads)] {
    const Resource* resource = nullptr;
    Lane* lane = nullptr;
    for (const FileRead& read : promoted) {
      if (std::exchange(resource, read.resource.get()) != read.resource.get())
        lane = &sender_.lane_of(*resource);
      lane->promote(*resource, read.range.offset);
    }
  });
}

void Downloader::invalidate(std::shared_ptr<Resource> resource, const ByteRange& range) {
  if (options_.offline) return;
  planner_.post([this, file = std::move(resource), range] {
    if (!catalog_.recall(*file) || range.offset >= file->version->size) return;
    // The damage may be the server's own, and then each read of it must not cost a download of the whole
    // file.
    if (!file->serves_ranges && std::exchange(file->was_invalidated, true)) return;
    const ByteRange pages = whole_pages(range, file->version->size);
    for (const std::shared_ptr<Span>& span : file->spans_in(pages)) {
      span->is_invalidated = true;
      file->retire(span);
    }
    file->spool.reset();
    writer_.forget(file, pages);
  });
}

void Downloader::settle(std::shared_ptr<Resource> resource, VersionCheck::Mode mode) {
  resource->owner().versions->mode = mode;
  planner_.post([this, file = std::move(resource)] {
    for (const std::shared_ptr<Span>& span : std::exchange(file->unvouched, {})) {
      if (file->has_checksums() && !span->is_invalidated) writer_.write(file, span, span->ready);
    }
  });
}

std::optional<size_t> Downloader::find_missing(std::vector<FileRead> reads) {
  std::optional<size_t> missing;
  for (size_t index = 0; index < reads.size(); ++index) {
    reads[index].done = [&missing, index](const Delivery&) { missing = missing.value_or(index); };
  }
  planner_.call([&] {
    for (Run& run : group_into_runs(std::move(reads), Priority::demand)) {
      if (!catalog_.recall(*run.resource)) return run.reads.front().done({});
      run.fit_to_file();
      if (missing) return;
      const PageMap pages(run, cache_, false);
      for (const FileRead& read : run.reads) {
        if (!pages.is_at_hand(read.range)) return read.done({});
      }
    }
  });
  return missing;
}

std::vector<uint64_t> Downloader::checksums_on_server(const std::shared_ptr<Resource>& resource,
                                                      const std::vector<ByteRange>& ranges) {
  return ask_for_checksums(transport_, planner_, resource, ranges);
}

void Downloader::abandon() {
  planner_.post([this] {
    is_abandoned_ = true;
    for (auto& entry : sender_.lanes())
      refuse_queued(entry.second, [](auto& resource) { return abandoned_error(resource.location()); });
    opener_.abandon();
  });
  transport_.finish();
}

void Downloader::refuse_queued(Lane& lane, const std::function<Error(const Resource&)>& error) {
  auto [runs, unsent] = lane.take_all();
  for (Run& run : runs) run.refuse(error(*run.resource));
  for (const Lane::Unsent& entry : unsent) conclude(entry.resource, entry.span, {error(*entry.resource)});
}

// What needs no request of its own does not wait behind what does.
void Downloader::enqueue(Run run, bool at_front) {
  plan(run, options_.offline);
  Lane& lane = sender_.lane_of(*run.resource);
  if (!run.reads.empty()) lane.push(std::move(run), at_front);
}

void Downloader::resume(std::vector<Run> runs, const std::shared_ptr<Span>& first_span) {
  const std::shared_ptr<Resource> resource = runs.front().resource;
  if (first_span) {
    conclude(resource, first_span,
             {.had_other_tag = resource->target->holds_manifest && resource->owner().versions->has_drifted});
  }
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) enqueue(std::move(*run), true);
}

std::optional<std::chrono::milliseconds> Downloader::pump() {
  bool lacks_memory = false;
  for (const Priority priority : {Priority::blocking, Priority::demand, Priority::prefetch}) {
    for (auto& entry : sender_.lanes()) lacks_memory |= !pump(entry.second, priority);
  }
  return lacks_memory ? std::optional(kPatienceWithHolders) : std::nullopt;
}

// Returns false if it stopped for want of memory.
bool Downloader::pump(Lane& lane, Priority priority) {
  const Urgency urgency = priority == Priority::prefetch ? Urgency::prefetch : Urgency::demand;
  std::deque<Lane::Unsent>& unsent = lane.unsent(priority);
  while (lane.window.has_room(urgency)) {
    if (!unsent.empty()) {
      download(unsent.front().resource, unsent.front().span);
      unsent.pop_front();
      continue;
    }
    if (!lane.has_runs(priority)) break;
    if (!span_memory_.has_room(urgency)) {
      // The writer waits for nobody, so even a blocked thread can wait for it.
      if (writer_.is_behind()) return false;
      const bool is_stuck = lane.window.is_idle() && span_memory_.time_since_change() >= kPatienceWithHolders;
      if (priority != Priority::blocking && !is_stuck) return false;
    }
    Run run = lane.pop(priority, span_memory_.budget() / 6);
    plan(run, true);
    if (!run.reads.empty()) opener_.open(std::move(run));
  }
  return true;
}

// Takes out of `run` every read that it can see to. With `may_download`, any that are left need the Opener.
void Downloader::plan(Run& run, bool may_download) {
  const Resource& resource = *run.resource;
  if (is_abandoned_) return run.refuse(abandoned_error(resource.location()));
  if (catalog_.recall(*run.resource)) {
    run.fit_to_file();
    if (run.reads.empty()) return;
    PageMap pages(run, cache_, true);
    if (may_download && !options_.offline && resource.serves_ranges) {
      Lane& lane = sender_.lane_of(resource);
      const bool is_merged = lane.window.throttle.counts_requests;
      for (const ByteRange& range : pages.claim_missing(is_merged ? span_memory_.budget() / 6 : kRunBytes)) {
        const auto span = std::make_shared<Span>(Span{range});
        run.resource->spans.emplace(range.offset, span);
        lane.unsent(run.priority).push_back({run.resource, span});
      }
    }
    for (FileRead& read : std::exchange(run.reads, {})) {
      pages.is_at_hand(read.range) ? attach(std::move(read)) : run.reads.push_back(std::move(read));
    }
  }
  if (options_.offline && !run.reads.empty()) {
    run.refuse(
        {Cause::uncached, resource.location().name() +
                              ": not in the disk cache; fetch it with 'bvpfs warm' before using --offline"});
  }
}

void Downloader::attach(FileRead read) {
  if (options_.keeps_what_is_read) keeper_.note(read);
  const auto assembly = std::make_shared<Assembly>(Assembly{std::move(read)});
  const Resource& resource = *assembly->read.resource;
  assembly->spool = resource.spool;
  assembly->spans = resource.spans_in(assembly->read.range);
  for (const std::shared_ptr<Span>& span : assembly->spans) {
    const uint64_t needs = std::min(assembly->read.end(), span->end()) - span->range.offset;
    if (needs <= span->ready) continue;
    span->waiters.push_back({needs, assembly});
    ++assembly->unready_spans;
  }
  if (assembly->unready_spans == 0) deliver(assembly);
}

void Downloader::download(const std::shared_ptr<Resource>& resource, const std::shared_ptr<Span>& span) {
  try {
    span->buffer = span_memory_.allocate(span->range.size);
  } catch (const Error& error) {
    return conclude(resource, span, {error});
  }
  sender_.send(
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
  if (outcome.error) resource->retire(span);
  if (outcome.had_other_tag && !resource->has_checksums()) {
    if (!outcome.error) resource->unvouched.push_back(span);
  } else if ((sound > 0 || !outcome.error) && !span->is_invalidated) {
    writer_.write(resource, span, sound);
  }
  if (outcome.range_ignored) resource->serves_ranges = false;
  for (const Span::Waiter& waiter : std::exchange(span->waiters, {})) {
    FileRead& read = waiter.assembly->read;
    if (!outcome.range_ignored) {
      read.refuse(*outcome.error);
    } else if (read.done) {
      enqueue({resource, Priority::blocking, {std::exchange(read, {})}}, false);
    }
  }
}

void Downloader::deliver(const std::shared_ptr<Assembly>& assembly) {
  std::exchange(assembly->read.done, nullptr)([this, assembly] {
    if (std::optional<SharedBytes> bytes = assembly->put_together(cache_, memory_, statistics_))
      return *bytes;
    // Evicted or damaged since it was planned.
    if (!assembly->read.may_block) throw CachedCopyLost();
    return fetch_now(
        {.resource = assembly->read.resource, .range = assembly->read.range, .skips_disk_cache = true});
  });
}

}  // namespace bvpfs
