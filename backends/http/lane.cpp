#include "backends/http/lane.h"

namespace bvpfs {

void Lane::push(Run run, bool at_front) {
  Runs& queue = runs(run.priority);
  const auto added = queue.insert(at_front ? queue.begin() : queue.end(), std::move(run));
  if (added->priority == Priority::prefetch) prefetches_.emplace(place_of(*added), added);
}

Run Lane::take(Runs::iterator run) {
  if (run->priority == Priority::prefetch) {
    auto entry = prefetches_.lower_bound(place_of(*run));
    while (entry->second != run) ++entry;
    prefetches_.erase(entry);
  }
  Run result = std::move(*run);
  runs(result.priority).erase(run);
  return result;
}

Run Lane::pop(Priority priority, uint64_t max_bytes) {
  Runs& queue = runs(priority);
  Run run = take(queue.begin());
  if (!window.throttle.counts_requests || run.reads.front().skips_disk_cache) return run;

  constexpr uint64_t kMaxGap = 256 * kKiB;
  const uint64_t start = run.reads.front().range.offset;
  for (uint64_t end = start + run.hull().size;;) {
    const uint64_t last_start = run.reads.back().range.offset;
    const auto follows = [&](const Run& other) {
      const ByteRange hull = other.hull();
      return other.resource == run.resource && !other.reads.front().skips_disk_cache &&
             hull.offset >= last_start && hull.offset <= end + kMaxGap &&
             hull.offset + hull.size <= start + max_bytes;
    };
    auto next = queue.begin();
    if (next == queue.end() || !follows(*next)) {
      const auto prefetch = prefetches_.lower_bound({run.resource.get(), last_start});
      if (prefetch == prefetches_.end() || !follows(*prefetch->second)) return run;
      next = prefetch->second;
    }
    for (FileRead& read : take(next).reads) {
      end = std::max(end, read.end());
      run.reads.push_back(std::move(read));
    }
  }
}

void Lane::promote(const Resource& resource, uint64_t offset) {
  // A run of several reads is at most kRunBytes long, and one of a single read starts with it.
  auto entry = prefetches_.lower_bound({&resource, offset - std::min(offset, kRunBytes)});
  while (entry != prefetches_.end() && entry->first <= Place(&resource, offset)) {
    const Runs::iterator candidate = (entry++)->second;
    const std::vector<FileRead>& reads = candidate->reads;
    if (std::none_of(reads.begin(), reads.end(),
                     [&](const FileRead& read) { return read.range.offset == offset; }))
      continue;
    Run run = take(candidate);
    run.priority = Priority::demand;
    push(std::move(run), false);
  }
}

std::pair<std::vector<Run>, std::vector<Lane::Unsent>> Lane::take_all() {
  std::pair<std::vector<Run>, std::vector<Unsent>> all;
  for (Runs& queue : runs_) {
    while (!queue.empty()) all.first.push_back(take(queue.begin()));
  }
  for (std::deque<Unsent>& queue : unsent_) {
    for (Unsent& entry : std::exchange(queue, {})) all.second.push_back(std::move(entry));
  }
  return all;
}

}  // namespace bvpfs
