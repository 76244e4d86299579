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
  for (const FileRead& read : reads) end = std::max(end, read.end());
  return {reads.front().range.offset, end - reads.front().range.offset};
}

void Run::refuse(const Error& error) {
  for (FileRead& read : reads) read.refuse(error);
  reads.clear();
}

std::vector<Run> group_into_runs(std::vector<FileRead> reads, Priority priority) {
  // So that no sum overflows. No file is this long.
  for (FileRead& read : reads)
    read.range = {std::min(read.range.offset, kMaxFileBytes), std::min(read.range.size, kMaxFileBytes)};
  std::vector<size_t> order(reads.size());
  std::iota(order.begin(), order.end(), 0);
  const auto place = [&](size_t index) {
    return std::pair(reads[index].resource.get(), reads[index].range.offset);
  };
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) { return place(a) < place(b); });

  std::vector<std::pair<size_t, Run>> ranked;
  uint64_t start = 0;
  uint64_t end = 0;
  for (const size_t index : order) {
    FileRead& read = reads[index];
    if (ranked.empty() || ranked.back().second.resource != read.resource ||
        read.range.offset > end + kWidestGap || read.end() > start + kRunBytes) {
      ranked.emplace_back(index, Run{read.resource, priority});
      start = end = read.range.offset;
    }
    end = std::max(end, read.end());
    ranked.back().first = std::min(ranked.back().first, index);
    ranked.back().second.reads.push_back(std::move(read));
  }

  std::sort(ranked.begin(), ranked.end(), [](auto& a, auto& b) { return a.first < b.first; });
  std::vector<Run> runs;
  for (auto& entry : ranked) runs.push_back(std::move(entry.second));
  return runs;
}

std::optional<SharedBytes> Assembly::put_together(const DiskCache& cache, MemoryPool& memory,
                                                  Statistics& statistics) {
  const std::vector<std::shared_ptr<Span>> parts = std::move(spans);
  const ByteRange& range = read.range;
  if (range.size == 0) return SharedBytes{};
  if (parts.size() == 1 && parts[0]->range.offset <= range.offset && parts[0]->end() >= read.end()) {
    return SharedBytes{parts[0]->buffer->bytes().subspan(range.offset - parts[0]->range.offset, range.size),
                       parts[0]->buffer};
  }

  const CacheEntry& entry = *read.resource->entry;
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
    // What lies past the read may still be arriving.
    const MutableBytes to = take(std::min(span->end(), read.end()));
    std::memcpy(to.data(), from, to.size());
  }
  if (at < read.end() && !read_disk_until(pages.offset + pages.size)) return std::nullopt;
  SharedBytes result = share(std::move(buffer));
  result.bytes = result.bytes.subspan(range.offset - pages.offset, range.size);
  return result;
}

void Run::fit_to_file() {
  const uint64_t size = resource->version->size;
  for (FileRead& read : std::exchange(reads, {})) {
    try {
      if (read.fit == FileRead::Fit::whole && size > read.range.size)
        fail_too_long(resource->location().name(), size, read.range.size);
      if (read.fit == FileRead::Fit::exact && read.end() > size)
        fail_too_short(resource->location().name(), size, read.end());
    } catch (const Error& error) {
      read.refuse(error);
      continue;
    }
    const uint64_t start = std::min(read.range.offset, size);
    read.range = {start, std::min(read.end(), size) - start};
    reads.push_back(std::move(read));
  }
}

std::vector<std::shared_ptr<Span>> Resource::spans_in(const ByteRange& range) const {
  std::vector<std::shared_ptr<Span>> found;
  auto span = spans.upper_bound(range.offset);
  if (span != spans.begin() && std::prev(span)->second->end() > range.offset) --span;
  for (; range.size > 0 && span != spans.end() && span->first < range.offset + range.size; ++span)
    found.push_back(span->second);
  return found;
}

void Resource::retire(const std::shared_ptr<Span>& span) {
  const auto found = spans.find(span->range.offset);
  if (found != spans.end() && found->second == span) spans.erase(found);
}

}  // namespace bvpfs
