#include "backends/remote/remote_file.h"

#include <future>

namespace bvpfs {
namespace {

constexpr uint64_t kMostBytesAhead = 10 * kMiB;
constexpr size_t kMostPiecesAhead = 4096;

}  // namespace

RemoteFile::RemoteFile(Downloader& downloader, std::shared_ptr<Resource> resource, uint64_t head_bytes)
    : downloader_(downloader),
      resource_(std::move(resource)),
      name_(resource_->location().name()),
      head_(text_of(downloader.fetch_now({resource_, {0, head_bytes}, Want::Fit::cut}).bytes)) {}

void RemoteFile::read_rows(uint64_t offset, uint64_t row_bytes, uint64_t pitch, MutableBytes rows) {
  const uint64_t bytes = pitch == row_bytes ? rows.size() : row_bytes;
  pass_rows(offset, bytes, pitch, rows.size() / bytes, [&](Bytes piece) {
    std::memcpy(rows.data(), piece.data(), piece.size());
    rows = rows.subspan(piece.size());
  });
}

void RemoteFile::stream(const ByteRange& range, MemoryPool&, const Sink& sink) {
  if (range.size > 0) pass_rows(range.offset, range.size, range.size, 1, sink);
}

void RemoteFile::pass_rows(uint64_t offset, uint64_t row_bytes, uint64_t pitch, uint64_t count,
                           const Sink& sink) {
  const uint64_t total = count * row_bytes;
  uint64_t asked = 0;
  if (offset < head_.size()) {
    asked = std::min(row_bytes, head_.size() - offset);
    sink(bytes_of(head_).subspan(offset, asked));
  }

  // A piece holds on to the pages around it, and to any gap that is downloaded with it.
  const auto weight_of = [&](uint64_t size) {
    return size + (count > 1 ? std::min(pitch, 6 * kPageBytes) : 0);
  };
  std::deque<std::future<Delivery>> ahead;
  uint64_t weight = 0;
  while (asked < total || !ahead.empty()) {
    // Rows are asked for many at a time, so that they can be merged.
    const bool tops_up = weight + kRunBytes < kMostBytesAhead && ahead.size() < kMostPiecesAhead / 2;
    std::vector<Want> wants;
    while (tops_up && asked < total && weight < kMostBytesAhead && ahead.size() < kMostPiecesAhead) {
      const uint64_t start = offset + asked / row_bytes * pitch + asked % row_bytes;
      const uint64_t size = std::min(row_bytes - asked % row_bytes, kRunBytes - start % kRunBytes);
      const auto promise = std::make_shared<std::promise<Delivery>>();
      ahead.push_back(promise->get_future());
      wants.push_back({.resource = resource_, .range = {start, size}, .done = [promise](Delivery delivery) {
                         promise->set_value(std::move(delivery));
                       }});
      asked += size;
      weight += weight_of(size);
    }
    if (!wants.empty()) downloader_.fetch(std::move(wants), Priority::blocking);
    const SharedBytes piece = ahead.front().get()();
    ahead.pop_front();
    weight -= weight_of(piece.bytes.size());
    sink(piece.bytes);
  }
}

}  // namespace bvpfs
