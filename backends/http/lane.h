// What waits for one server. Each has its own, so that one that is down delays no other.
#pragma once

#include <array>
#include <deque>
#include <list>

#include "backends/http/link_window.h"
#include "backends/http/resource.h"

namespace bvpfs {

class Lane {
 public:
  struct Unsent {
    std::shared_ptr<Resource> resource;
    std::shared_ptr<Span> span;
  };

  LinkWindow window;
  uint64_t typical_file_bytes = 16 * kKiB;  // a guess for files of unknown size
  bool has_noted_no_ranges = false;         // for the Transport's thread
  bool has_noted_no_versions = false;

  // Spans that are planned go before runs that are not.
  std::deque<Unsent>& unsent(Priority priority) { return unsent_[static_cast<size_t>(priority)]; }

  bool has_runs(Priority priority) { return !runs(priority).empty(); }
  void push(Run run, bool at_front);
  // The next run. For a server that counts requests, it takes in those that follow it in its file, up to
  // `max_bytes`.
  Run pop(Priority priority, uint64_t max_bytes);
  // Makes demand of the prefetch that holds `offset`, if that still waits.
  void promote(const Resource& resource, uint64_t offset);

  std::pair<std::vector<Run>, std::vector<Unsent>> take_all();

 private:
  using Runs = std::list<Run>;
  using Place = std::pair<const Resource*, uint64_t>;

  static Place place_of(const Run& run) { return {run.resource.get(), run.reads.front().range.offset}; }
  Runs& runs(Priority priority) { return runs_[static_cast<size_t>(priority)]; }
  Run take(Runs::iterator run);

  std::array<Runs, 3> runs_;
  std::array<std::deque<Unsent>, 3> unsent_;
  std::multimap<Place, Runs::iterator> prefetches_;
};

}  // namespace bvpfs
