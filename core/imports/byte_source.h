// The stored bytes of an imported volume, read once from start to end. Not thread-safe.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "core/base/file.h"

namespace bvpfs {

[[noreturn]] void fail_truncated();

class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Fills less than `out` only at the end of the data.
  virtual size_t read(MutableBytes out) = 0;
  // No more than this is left. It lets a header that promises too much be refused before any work.
  virtual uint64_t max_left() const { return UINT64_MAX; }
  // Throws if a checksum that follows the bytes read shows that they were damaged.
  virtual void finish() {}

  void read_exactly(MutableBytes out);
  void skip(uint64_t bytes);
  // Up to `bytes` bytes.
  std::string read_text(size_t bytes);
};
using Source = std::unique_ptr<ByteSource>;

// `file` from `offset` bytes past its position. It may be a pipe.
Source file_source(File file, uint64_t offset = 0);
Source file_source(const std::string& path, uint64_t offset = 0);

// `bytes` bytes, made a piece at a time. next(piece) replaces the piece with at least one more byte, or
// throws. If the pieces are made from another source, passing it as `origin` keeps its checksum checked.
Source generated(uint64_t bytes, std::function<void(std::vector<uint8_t>&)> next,
                 std::shared_ptr<ByteSource> origin = nullptr);

// The first `bytes_each` bytes of open(0), open(1), ... open(count - 1), with one open at a time.
Source joined(uint64_t count, uint64_t bytes_each, std::function<Source(uint64_t)> open);

}  // namespace bvpfs
