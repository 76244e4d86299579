#include "backends/http/resource.h"

#include <algorithm>
#include <numeric>

#include "backends/archive/member.h"

namespace bvpfs {
namespace {

// Downloading this much for nothing costs less than another request.
constexpr uint64_t kWidestGap = 16 * kKiB;

}  // namespace

ByteRange Run::hull() const {
  uint64_t end = 0;
  for (const Want& want : wants) end = std::max(end, want.end());
  return {wants.front().range.offset, end - wants.front().range.offset};
}

void Run::refuse(const Error& error) {
  for (Want& want : wants) want.refuse(error);
  wants.clear();
}

std::vector<Run> group_into_runs(std::vector<Want> wants, Priority priority) {
  // So that no sum overflows. No file is this long.
  for (Want& want : wants)
    want.range = {std::min(want.range.offset, kMaxFileBytes), std::min(want.range.size, kMaxFileBytes)};
  std::vector<size_t> order(wants.size());
  std::iota(order.begin(), order.end(), 0);
  const auto place = [&](size_t index) {
    return std::pair(wants[index].resource.get(), wants[index].range.offset);
  };
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) { return place(a) < place(b); });

  std::vector<std::pair<size_t, Run>> ranked;
  uint64_t start = 0;
  uint64_t end = 0;
  for (const size_t index : order) {
    Want& want = wants[index];
    if (ranked.empty() || ranked.back().second.resource != want.resource ||
        want.range.offset > end + kWidestGap || want.end() > start + kRunBytes) {
      ranked.emplace_back(index, Run{want.resource, priority});
      start = end = want.range.offset;
    }
    end = std::max(end, want.end());
    ranked.back().first = std::min(ranked.back().first, index);
    ranked.back().second.wants.push_back(std::move(want));
  }

  std::sort(ranked.begin(), ranked.end(), [](auto& a, auto& b) { return a.first < b.first; });
  std::vector<Run> runs;
  for (auto& entry : ranked) runs.push_back(std::move(entry.second));
  return runs;
}

std::optional<SharedBytes> Assembly::put_together(const DiskCache& cache, MemoryPool& memory,
                                                  Statistics& statistics) {
  const std::vector<std::shared_ptr<Span>> parts = std::move(spans);
  const ByteRange& range = want.range;
  if (range.size == 0) return SharedBytes{};
  if (parts.size() == 1 && parts[0]->range.offset <= range.offset && parts[0]->end() >= want.end()) {
    return SharedBytes{parts[0]->buffer->bytes().subspan(range.offset - parts[0]->range.offset, range.size),
                       parts[0]->buffer};
  }

  const CacheEntry& entry = *want.resource->entry;
  const ByteRange pages = whole_pages(range, entry.observed.version.size);
  Buffer buffer = memory.allocate(pages.size);
  uint64_t at = pages.offset;
  const auto take = [&](uint64_t end) {
    const MutableBytes part = buffer.bytes().subspan(at - pages.offset, end - at);
    at = end;
    return part;
  };
  const auto read_disk_until = [&](uint64_t end) {
    if (end <= at) return true;
    const uint64_t start = at;
    statistics.disk_cache_bytes_read += end - start;
    if (!spool) return cache.read(entry, start, take(end));
    spool->read_at(start, take(end));
    return true;
  };
  for (const std::shared_ptr<Span>& span : parts) {
    if (!read_disk_until(span->range.offset)) return std::nullopt;
    const uint8_t* from = span->buffer->data() + (at - span->range.offset);
    // What lies past the want may still be arriving.
    const MutableBytes to = take(std::min(span->end(), want.end()));
    std::memcpy(to.data(), from, to.size());
  }
  if (at < want.end() && !read_disk_until(pages.offset + pages.size)) return std::nullopt;
  SharedBytes result = share(std::move(buffer));
  result.bytes = result.bytes.subspan(range.offset - pages.offset, range.size);
  return result;
}

}  // namespace bvpfs
