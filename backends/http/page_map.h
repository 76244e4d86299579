// Which pages of a run can be had without a new request, and the spans that bring the others.
#pragma once

#include "backends/http/resource.h"

namespace bvpfs {

// For the planner's thread. The run must outlive it, have a pinned file, and lie inside that.
class PageMap {
 public:
  // A page is at hand in the spool, in the disk cache or in a span, which may have to be finished.
  PageMap(const Run& run, const DiskCache& cache, bool counts_unfinished);

  bool is_at_hand(const ByteRange& range) const;
  // Each starts and ends with a page that the run needs, and holds none that is at hand. They all are then.
  std::vector<ByteRange> claim_missing(uint64_t max_span_bytes);

 private:
  std::pair<size_t, size_t> flags_of(const ByteRange& range) const;

  const Run& run_;
  const ByteRange pages_;
  std::vector<bool> at_hand_;
};

}  // namespace bvpfs
