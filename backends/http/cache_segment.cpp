#include "backends/http/cache_segment.h"

#include <unistd.h>
#include <xxhash.h>

#include <algorithm>

namespace bvpfs {
namespace {

struct Header {
  ObservedVersion observed;
  uint64_t checksum = 0;

  static Header of(const std::string& key, const ObservedVersion& observed) {
    return {observed, XXH3_64bits_withSeed(&observed, sizeof observed, XXH3_64bits(key.data(), key.size()))};
  }
  bool operator==(const Header& other) const { return std::memcmp(this, &other, sizeof other) == 0; }
};
static_assert(std::has_unique_object_representations_v<Header>);

// Header and checksums fill one page.
constexpr uint64_t kSegmentBytes = (kCachePageBytes - sizeof(Header)) / sizeof(uint64_t) * kCachePageBytes;

bool read_exactly(const File& file, uint64_t offset, void* out, size_t size) {
  return pread(file.descriptor(), out, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
}

Bytes as_bytes(const std::vector<uint64_t>& checksums) {
  return {reinterpret_cast<const uint8_t*>(checksums.data()), checksums.size() * sizeof(uint64_t)};
}

}  // namespace

std::vector<SegmentPart> SegmentPart::of(const CacheEntry& entry, const ByteRange& range) {
  std::vector<SegmentPart> parts;
  const uint64_t end = range.offset + range.size;
  uint64_t at = range.offset;
  do {
    const uint64_t size = std::min(end - at, kSegmentBytes - at % kSegmentBytes);
    parts.push_back({entry, {at, size}});
    at += size;
  } while (at < end);
  return parts;
}

std::optional<ObservedVersion> SegmentPart::version_in(const File& file, const std::string& key) {
  Header header;
  if (!read_exactly(file, 0, &header, sizeof header) || header != Header::of(key, header.observed))
    return std::nullopt;
  return header.observed;
}

uint64_t SegmentPart::segment() const {
  return range_.offset / kSegmentBytes;
}

SegmentPart SegmentPart::whole_segment() const {
  const uint64_t start = segment() * kSegmentBytes;
  return {*entry_, {start, std::min(entry_->observed.version.size - start, kSegmentBytes)}};
}

SegmentPart SegmentPart::subpart(uint64_t first_page, uint64_t end_page) const {
  const uint64_t start = first_page * kCachePageBytes;
  return {*entry_, {range_.offset + start, std::min(end_page * kCachePageBytes, range_.size) - start}};
}

uint64_t SegmentPart::checksums_at() const {
  return sizeof(Header) + range_.offset % kSegmentBytes / kCachePageBytes * sizeof(uint64_t);
}

uint64_t SegmentPart::data_at() const {
  return sizeof(Header) + whole_segment().pages() * sizeof(uint64_t) + range_.offset % kSegmentBytes;
}

// Each depends on the file, its version and the page's place, so no other page can pass for it.
std::vector<uint64_t> SegmentPart::checksums_of(Bytes bytes) const {
  const uint64_t seed = Header::of(entry_->key, entry_->observed).checksum + range_.offset;
  std::vector<uint64_t> checksums;
  for (uint64_t at = 0; at < bytes.size(); at += kCachePageBytes) {
    const uint64_t parts[] = {seed + at,
                              XXH3_64bits(&bytes[at], std::min(kCachePageBytes, bytes.size() - at))};
    checksums.push_back(XXH3_64bits(parts, sizeof parts) | 1);
  }
  return checksums;
}

std::optional<std::vector<uint64_t>> SegmentPart::checksums_in(const File& file) const {
  std::vector<uint64_t> checksums(pages());
  uint8_t head[kCachePageBytes] = {};
  const size_t size = checksums.size() * sizeof(uint64_t);
  // A file with no pages ends after its header.
  const ssize_t count = pread(file.descriptor(), head, checksums_at() + size, 0);
  if (count < static_cast<ssize_t>(sizeof(Header)) ||
      load<Header>(head) != Header::of(entry_->key, entry_->observed)) {
    return std::nullopt;
  }
  std::copy_n(head + checksums_at(), size, reinterpret_cast<uint8_t*>(checksums.data()));
  return checksums;
}

bool SegmentPart::read(const File& file, std::span<const uint64_t> checksums, MutableBytes out) const {
  return read_exactly(file, data_at(), out.data(), out.size()) &&
         std::ranges::equal(checksums, checksums_of(out));
}

void SegmentPart::write(const File& file, Bytes bytes) const {
  const Header header = Header::of(entry_->key, entry_->observed);
  file.write_at(0, {reinterpret_cast<const uint8_t*>(&header), sizeof header});
  file.write_at(data_at(), bytes);
  file.write_at(checksums_at(), as_bytes(checksums_of(bytes)));
}

void SegmentPart::erase(const File& file) const {
  file.write_at(checksums_at(), as_bytes(std::vector<uint64_t>(pages())));
}

}  // namespace bvpfs
