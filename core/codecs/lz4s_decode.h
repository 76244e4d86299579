// The LZ4S decoder. LZ4S is an LZ4 block whose match lengths have no 4 added, whose matches may run to the
// very end, and which stops at a token of 0; so liblz4 cannot decode it. Safe on any input.
#pragma once

#include <functional>
#include <vector>

#include "core/codecs/lz4s_wide.h"

namespace bvpfs {

// `out` is the whole block. Decodes at least its first `wanted` bytes and returns how many it did; the rest
// of `out` is scribbled on. Throws if the data is damaged or, when all is wanted, has another length.
size_t decode_lz4s(Bytes data, MutableBytes out, size_t wanted,
                   Instructions instructions = Instructions::widest);

// Can stop and resume at any byte of its input or output. Not thread-safe.
class Lz4sDecoder {
 public:
  explicit Lz4sDecoder(uint64_t block_bytes, Instructions instructions = Instructions::widest)
      : left_(block_bytes), instructions_(instructions) {}

  // Takes from the front of `data` and writes at out[position], until one of them runs out or `position`
  // reaches `stop`. Before `position` lies the earlier output, or its last 64 KiB.
  void run(Bytes& data, MutableBytes out, size_t& position, size_t stop);
  // Throws unless the whole block has come out.
  void finish() const;

 private:
  enum class Next { token, literal_count, literals, offset_low, offset_high, match_length, match, nothing };

  bool step(Bytes& data, MutableBytes out, size_t& position);
  void take_header_byte(uint8_t byte);

  uint64_t left_;
  Instructions instructions_;
  Next next_ = Next::token;
  uint64_t literals_ = 0;
  uint64_t match_ = 0;
  size_t offset_ = 0;
};

// Decodes a block of any size in a fixed window. Not thread-safe.
class Lz4sStream {
 public:
  Lz4sStream(uint64_t block_bytes, std::function<void(Bytes)> sink);

  void feed(Bytes data);
  void finish();  // throws unless the whole block has come out

 private:
  void flush();

  Lz4sDecoder decoder_;
  std::function<void(Bytes)> sink_;
  std::vector<uint8_t> window_;
  size_t position_ = 0;
  size_t flushed_ = 0;
};

}  // namespace bvpfs
