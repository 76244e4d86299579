#include "backends/http/page_map.h"

namespace bvpfs {
namespace {

void set_flags(std::vector<bool>& flags, std::pair<size_t, size_t> which) {
  for (size_t page = which.first; page < which.second; ++page) flags[page] = true;
}

}  // namespace

PageMap::PageMap(const Run& run, const DiskCache& cache, bool counts_unfinished)
    : run_(run),
      pages_(whole_pages(run.hull(), run.resource->version->size)),
      at_hand_(divide_up(pages_.size, kCachePageBytes), run.resource->spool != nullptr) {
  const Resource& resource = *run.resource;
  if (!resource.spool && std::ranges::none_of(run.reads, &FileRead::skips_disk_cache))
    at_hand_ = cache.pages_held(*resource.entry, pages_);
  for (const std::shared_ptr<Span>& span : resource.spans_in(pages_)) {
    if (counts_unfinished || span->ready == span->range.size) set_flags(at_hand_, flags_of(span->range));
  }
}

std::pair<size_t, size_t> PageMap::flags_of(const ByteRange& range) const {
  const uint64_t start = std::max(range.offset, pages_.offset) - pages_.offset;
  const uint64_t end = std::min(range.offset + range.size - pages_.offset, pages_.size);
  return {start / kCachePageBytes,
          range.size == 0 ? start / kCachePageBytes : divide_up(end, kCachePageBytes)};
}

bool PageMap::is_at_hand(const ByteRange& range) const {
  auto [page, end] = flags_of(range);
  while (page < end && at_hand_[page]) ++page;
  return page >= end;
}

std::vector<ByteRange> PageMap::claim_missing(uint64_t max_span_bytes) {
  const size_t max_pages = max_span_bytes / kCachePageBytes + 1;
  std::vector<bool> needed(at_hand_.size());
  for (const FileRead& read : run_.reads) set_flags(needed, flags_of(read.range));

  std::vector<ByteRange> spans;
  for (size_t first = 0; first < needed.size(); ++first) {
    if (!needed[first] || at_hand_[first]) continue;
    size_t end = first;
    for (size_t page = first; page < std::min(needed.size(), first + max_pages) && !at_hand_[page]; ++page) {
      if (needed[page]) end = page + 1;
    }
    set_flags(at_hand_, {first, end});
    const uint64_t start = first * kCachePageBytes;
    spans.push_back({pages_.offset + start, std::min(end * kCachePageBytes, pages_.size) - start});
  }
  return spans;
}

}  // namespace bvpfs
