#include "backends/http/downloader.h"

#include "backends/archive/member.h"
#include "core/base/log.h"

namespace bvpfs {
namespace {

// If memory stays taken this long, whoever holds it may be waiting for the next fetch.
constexpr std::chrono::milliseconds kPatienceWithHolders{100};
// Without this, streaming from a link that is faster than the cache's disk would fill the memory.
constexpr uint64_t kMaxUnwrittenBytes = 8 * kMiB;

// Refuses and drops the wants that the file's size rules out.
void fit_to_size(Run& run, uint64_t size) {
  for (Want& want : std::exchange(run.wants, {})) {
    try {
      if (want.fit == Want::Fit::whole && size > want.range.size)
        fail_too_long(run.resource->location().name(), size, want.range.size);
      if (want.fit == Want::Fit::exact && want.end() > size)
        fail_too_short(run.resource->location().name(), size, want.end());
    } catch (const Error& error) {
      want.refuse(error);
      continue;
    }
    const uint64_t start = std::min(want.range.offset, size);
    want.range = {start, std::min(want.end(), size) - start};
    run.wants.push_back(std::move(want));
  }
}

// Where the flags of `range` lie among those of `pages`.
std::pair<size_t, size_t> flags_of(const ByteRange& range, const ByteRange& pages) {
  const uint64_t start = std::max(range.offset, pages.offset) - pages.offset;
  const uint64_t end = std::min(range.offset + range.size - pages.offset, pages.size);
  return {start / kCachePageBytes,
          range.size == 0 ? start / kCachePageBytes : divide_up(end, kCachePageBytes)};
}

void set_flags(std::vector<bool>& flags, std::pair<size_t, size_t> which) {
  for (size_t page = which.first; page < which.second; ++page) flags[page] = true;
}

bool all_set(const std::vector<bool>& flags, std::pair<size_t, size_t> which) {
  while (which.first < which.second && flags[which.first]) ++which.first;
  return which.first >= which.second;
}

template <class Visit>
void for_each_span(const Resource& resource, const ByteRange& range, Visit visit) {
  auto span = resource.spans.upper_bound(range.offset);
  if (span != resource.spans.begin() && std::prev(span)->second->end() > range.offset) --span;
  for (; range.size > 0 && span != resource.spans.end() && span->first < range.offset + range.size; ++span)
    visit(span->second);
}

}  // namespace

Downloader::Downloader(const RemoteOptions& options, const Credentials& credentials, MemoryPool& memory,
                       Statistics& statistics)
    : options_(options),
      memory_(memory),
      statistics_(statistics),
      cache_(options.disk_cache, options.disk_cache_bytes),
      catalog_(cache_, options, credentials.s3_endpoint(),
               [this](const CacheEntry& record) {
                 writer_.post([this, record] { cache_.write(record, 0, {}); });
               }),
      span_memory_(memory, [this] { planner_.post([] {}); }),
      transport_(options, credentials, statistics),
      planner_([this] { return pump(); }) {}

Downloader::~Downloader() {
  abandon();
  planner_.finish();
  writer_.finish();
}

void Downloader::fetch(std::vector<Want> wants, Priority priority) {
  planner_.post([this, runs = group_into_runs(std::move(wants), priority)]() mutable {
    for (Run& run : runs) enqueue(std::move(run), false);
  });
}

std::future<Delivery> Downloader::fetch_blocking(Want want) {
  const auto promise = std::make_shared<std::promise<Delivery>>();
  want.done = [promise](Delivery delivery) { promise->set_value(std::move(delivery)); };
  std::future<Delivery> future = promise->get_future();
  fetch({std::move(want)}, Priority::blocking);
  return future;
}

void Downloader::promote(std::vector<Want> wants) {
  planner_.post([this, promoted = std::move(wants)] {
    const Resource* resource = nullptr;
    Lane* lane = nullptr;
    for (const Want& want : promoted) {
      if (std::exchange(resource, want.resource.get()) != want.resource.get()) lane = &lane_of(*resource);
      lane->promote(*resource, want.range.offset);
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
    std::vector<std::shared_ptr<Span>> suspects;
    for_each_span(*file, pages, [&](const std::shared_ptr<Span>& span) { suspects.push_back(span); });
    for (const std::shared_ptr<Span>& span : suspects) {
      span->is_invalidated = true;
      file->spans.erase(span->range.offset);
    }
    file->spool.reset();
    // Once for the next read, and again behind the writes that are still to come.
    cache_.forget(*file->entry, pages);
    writer_.post([this, file, pages] { cache_.forget(*file->entry, pages); });
  });
}

void Downloader::settle(std::shared_ptr<Resource> resource, VersionCheck::Mode mode) {
  resource->owner().versions->mode = mode;
  planner_.post([this, file = std::move(resource)] {
    for (const std::shared_ptr<Span>& span : std::exchange(file->unvouched, {})) {
      if (file->has_checksums() && !span->is_invalidated) write_out(file, span, span->ready);
    }
  });
}

std::optional<size_t> Downloader::find_missing(std::vector<Want> wants) {
  std::optional<size_t> missing;
  for (size_t index = 0; index < wants.size(); ++index) {
    wants[index].done = [&missing, index](const Delivery&) { missing = missing.value_or(index); };
  }
  planner_.call([&] {
    for (Run& run : group_into_runs(std::move(wants), Priority::demand)) {
      if (!catalog_.recall(*run.resource)) return run.wants.front().done({});
      fit_to_size(run, run.resource->version->size);
      if (missing) return;
      const ByteRange pages = whole_pages(run.hull(), run.resource->version->size);
      const std::vector<bool> at_hand = pages_at_hand(run, pages, false);
      for (const Want& want : run.wants) {
        if (!all_set(at_hand, flags_of(want.range, pages))) return want.done({});
      }
    }
  });
  return missing;
}

void Downloader::note_for_keeping(const Want& want) {
  const Resource& resource = *want.resource;
  KeepList& list = resource.owner().to_keep;
  const auto [item, is_new] = list.files.try_emplace(resource.entry->key, KeepList::Item{*resource.entry});
  if (is_new && !resource.manifest) list.records.push_back(catalog_.record_of(resource));
  if (want.range.size > 0) item->second.ranges.push_back(whole_pages(want.range, resource.version->size));
}

// A version that is kept and the one that has been read in its place, if there is such a pair.
std::optional<std::pair<ObservedVersion, ObservedVersion>> Downloader::superseded(
    const KeepList& list) const {
  const bool has_folder = list.files.size() > list.records.size();
  for (const CacheEntry& record : list.records) {
    const std::optional<ObservedVersion> kept = cache_.describe(record, DiskCache::Tier::kept);
    if (kept && (has_folder ? *kept != record.observed : kept->version != record.observed.version))
      return std::pair(*kept, record.observed);
  }
  return std::nullopt;
}

void Downloader::check_can_keep(const Owner& asset, uint64_t bytes, bool is_all) {
  const auto versions = superseded(planner_.call([&] { return asset.to_keep; }));
  if (versions && !is_all && versions->first.version.agrees_with(versions->second.version)) {
    fail(Cause::invalid,
         "the server cannot tell whether this is the version that was warmed before; warm all of it, or "
         "delete {}",
         cache_.kept_files(asset.cache_name));
  }
  cache_.check_room_to_keep(asset.cache_name, bytes, versions.has_value());
}

void Downloader::keep(const Owner& asset) {
  // A request is concluded a moment after its last bytes are delivered.
  while (!planner_.call([this] {
    return std::ranges::all_of(lanes_, [](const auto& lane) { return lane.second.window.is_idle(); });
  })) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  const KeepList list = planner_.call([&] { return asset.to_keep; });
  const bool supersedes = superseded(list).has_value();
  writer_.call([&] { cache_.keep(asset.cache_name, list, supersedes); });
  if (supersedes) log(Severity::notice, "this replaces what was warmed of an earlier version");
}

void Downloader::abandon() {
  planner_.post([this] {
    is_abandoned_ = true;
    for (auto& entry : lanes_)
      refuse_queued(entry.second, [](auto& resource) { return abandoned_error(resource.location()); });
    spooled_.clear();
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
  Lane& lane = lane_of(*run.resource);
  if (!run.wants.empty()) lane.push(std::move(run), at_front);
}

std::optional<std::chrono::milliseconds> Downloader::pump() {
  bool lacks_memory = false;
  for (const Priority priority : {Priority::blocking, Priority::demand, Priority::prefetch}) {
    for (auto& entry : lanes_) lacks_memory |= !pump(entry.second, priority);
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
      if (unwritten_bytes_ > kMaxUnwrittenBytes) return false;
      const bool is_stuck = lane.window.is_idle() && span_memory_.time_since_change() >= kPatienceWithHolders;
      if (priority != Priority::blocking && !is_stuck) return false;
    }
    Run run = lane.pop(priority, span_memory_.budget() / 6);
    plan(run, true);
    if (!run.wants.empty()) open(std::move(run));
  }
  return true;
}

// Takes out of `run` every want that it can see to. With `may_download`, any that are left need open().
void Downloader::plan(Run& run, bool may_download) {
  const Resource& resource = *run.resource;
  if (is_abandoned_) return run.refuse(abandoned_error(resource.location()));
  if (catalog_.recall(*run.resource)) {
    fit_to_size(run, resource.version->size);
    if (run.wants.empty()) return;
    const ByteRange pages = whole_pages(run.hull(), resource.version->size);
    std::vector<bool> at_hand = pages_at_hand(run, pages, true);
    if (may_download && !options_.offline && resource.serves_ranges) add_spans(run, pages, at_hand);
    for (Want& want : std::exchange(run.wants, {})) {
      all_set(at_hand, flags_of(want.range, pages)) ? attach(std::move(want))
                                                    : run.wants.push_back(std::move(want));
    }
  }
  if (options_.offline && !run.wants.empty()) {
    run.refuse(
        {Cause::uncached, resource.location().name() +
                              ": not in the disk cache; fetch it with 'bvpfs warm' before using --offline"});
  }
}

std::vector<bool> Downloader::pages_at_hand(const Run& run, const ByteRange& pages,
                                            bool counts_unfinished) const {
  const Resource& resource = *run.resource;
  std::vector<bool> at_hand(divide_up(pages.size, kCachePageBytes), resource.spool != nullptr);
  if (!resource.spool && !run.wants.front().skips_disk_cache)
    at_hand = cache_.pages_held(*resource.entry, pages);
  for_each_span(resource, pages, [&](auto& span) {
    if (counts_unfinished || span->ready == span->range.size)
      set_flags(at_hand, flags_of(span->range, pages));
  });
  return at_hand;
}

// Each span starts and ends with a page that is wanted, and holds none that is at hand.
void Downloader::add_spans(const Run& run, const ByteRange& pages, std::vector<bool>& at_hand) {
  const bool is_merged = lane_of(*run.resource).window.throttle.counts_requests;
  const size_t max_pages = (is_merged ? span_memory_.budget() / 6 : kRunBytes) / kCachePageBytes + 1;
  std::vector<bool> wanted(at_hand.size());
  for (const Want& want : run.wants) set_flags(wanted, flags_of(want.range, pages));

  for (size_t first = 0; first < wanted.size(); ++first) {
    if (!wanted[first] || at_hand[first]) continue;
    size_t end = first;
    for (size_t page = first; page < std::min(wanted.size(), first + max_pages) && !at_hand[page]; ++page) {
      if (wanted[page]) end = page + 1;
    }
    set_flags(at_hand, {first, end});
    const uint64_t start = first * kCachePageBytes;
    auto span = std::make_shared<Span>(
        Span{{pages.offset + start, std::min(end * kCachePageBytes, pages.size) - start}});
    run.resource->spans.emplace(span->range.offset, span);
    lane_of(*run.resource).unsent(run.priority).push_back({run.resource, std::move(span)});
  }
}

void Downloader::attach(Want want) {
  if (options_.keeps_what_is_read) note_for_keeping(want);
  const auto assembly = std::make_shared<Assembly>(Assembly{std::move(want)});
  const Resource& resource = *assembly->want.resource;
  assembly->spool = resource.spool;
  for_each_span(resource, assembly->want.range, [&](const std::shared_ptr<Span>& span) {
    assembly->spans.push_back(span);
    const uint64_t needs = std::min(assembly->want.end(), span->end()) - span->range.offset;
    if (needs <= span->ready) return;
    span->waiters.push_back({needs, assembly});
    ++assembly->unready_spans;
  });
  if (assembly->unready_spans == 0) deliver(assembly);
}

void Downloader::deliver(const std::shared_ptr<Assembly>& assembly) {
  std::exchange(assembly->want.done, nullptr)([this, assembly] {
    if (std::optional<SharedBytes> bytes = assembly->put_together(cache_, memory_, statistics_))
      return *bytes;
    // Evicted or damaged since it was planned. This is rare enough to wait for.
    return fetch_now(
        {.resource = assembly->want.resource, .range = assembly->want.range, .skips_disk_cache = true});
  });
}

}  // namespace bvpfs
