// One file, local or remote, as it was when it was opened.
#pragma once

#include <algorithm>
#include <functional>
#include <string>

#include "core/base/checksum.h"
#include "core/base/memory_pool.h"
#include "core/volume/store.h"

namespace bvpfs {

// Reads block, must lie inside the file, and throw Cause::stale if it has changed. Thread-safe.
class Object {
 public:
  using Sink = std::function<void(Bytes)>;

  virtual ~Object() = default;

  virtual const std::string& name() const = 0;  // free of secrets
  virtual uint64_t size() const = 0;

  virtual void read(uint64_t offset, MutableBytes out) = 0;

  // Passes on a range of any size, in pieces of at most 1 MiB.
  virtual void stream(const ByteRange& range, MemoryPool& memory, const Sink& sink) {
    const Buffer buffer = memory.allocate(std::min(range.size, kMiB));
    for (uint64_t done = 0; done < range.size; done += buffer.size()) {
      const MutableBytes piece = buffer.bytes().first(std::min(buffer.size(), range.size - done));
      read(range.offset + done, piece);
      sink(piece);
    }
  }

  // Asks the source itself, and throws as a read would.
  virtual void check_version() {}
  // Of what the source holds now, past any cache.
  virtual std::vector<uint64_t> current_checksums(const std::vector<ByteRange>& ranges, MemoryPool& memory) {
    std::vector<uint64_t> sums;
    for (const ByteRange& range : ranges) {
      RunningChecksum sum;
      stream(range, memory, [&](Bytes piece) { sum.add(piece); });
      sums.push_back(sum.value());
    }
    return sums;
  }

  std::string read_text(uint64_t offset, uint64_t count) {
    std::string text(count, '\0');
    read(offset, {reinterpret_cast<uint8_t*>(text.data()), text.size()});
    return text;
  }
};

}  // namespace bvpfs
