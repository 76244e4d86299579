#include "backends/http/remote_file.h"

namespace bvpfs {
namespace {

constexpr size_t kMaxPiecesAhead = 10;  // of up to kRunBytes

}  // namespace

RemoteFile::RemoteFile(Downloader& downloader, std::shared_ptr<Resource> resource, uint64_t head_bytes)
    : downloader_(downloader),
      resource_(std::move(resource)),
      name_(resource_->location().name()),
      head_(text_of(downloader.fetch_now({resource_, {0, head_bytes}, FileRead::Fit::cut}).bytes)) {}

void RemoteFile::read(uint64_t offset, MutableBytes out) {
  pass_on({offset, out.size()}, [&](Bytes piece) {
    std::memcpy(out.data(), piece.data(), piece.size());
    out = out.subspan(piece.size());
  });
}

void RemoteFile::stream(const ByteRange& range, MemoryPool&, const Sink& sink) {
  pass_on(range, sink);
}

void RemoteFile::pass_on(const ByteRange& range, const Sink& sink) {
  uint64_t next = range.offset;
  const uint64_t end = range.offset + range.size;
  if (const uint64_t kept = std::min<uint64_t>(head_.size(), end); next < kept) {
    sink(bytes_of(head_).subspan(next, kept - next));
    next = kept;
  }

  std::deque<std::future<Delivery>> ahead;
  while (next < end || !ahead.empty()) {
    while (next < end && ahead.size() < kMaxPiecesAhead) {
      const uint64_t size = std::min(end - next, kRunBytes - next % kRunBytes);
      ahead.push_back(downloader_.fetch_blocking({resource_, {next, size}}));
      next += size;
    }
    const SharedBytes piece = ahead.front().get()();
    ahead.pop_front();
    sink(piece.bytes);
  }
}

}  // namespace bvpfs
