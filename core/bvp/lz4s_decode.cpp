#include "core/bvp/lz4s_decode.h"

#include <algorithm>
#include <array>

#include "core/error.h"

namespace bvpfs {
namespace {

constexpr size_t kHistory = 64 * kKiB;
constexpr size_t kWide = 32;
// Room for a sequence without length bytes, and for what its wide copies read and write past its end.
constexpr size_t kMargin = 16 + 2 * kWide;

[[noreturn]] void damaged(std::string_view what) {
  fail(Cause::invalid, "LZ4S data {}", what);
}

// Reads everything before it writes anything, so the two sides may overlap.
template <size_t kSize>
void move_bytes(uint8_t* to, const uint8_t* from) {
  using Lane = uint8_t __attribute__((vector_size(16)));
  const Lane low = load<Lane>(from);
  if constexpr (kSize == 32) store(to + 16, load<Lane>(from + 16));
  store(to, low);
}

// Multiplying by kRepeat[n] repeats the low n bytes of a word across it.
constexpr std::array<uint64_t, 9> kRepeat = [] {
  std::array<uint64_t, 9> table{};
  for (size_t period = 1; period <= 8; ++period) {
    for (size_t byte = 0; byte < 8; byte += period) table[period] |= uint64_t{1} << (8 * byte);
  }
  return table;
}();

// May write up to kWide bytes past the match.
inline void copy_match(uint8_t* to, size_t offset, size_t length) {
  const uint8_t* from = to - offset;
  const uint8_t* const end = to + length;
  if (offset >= kWide) {
    for (; to < end; to += kWide, from += kWide) move_bytes<kWide>(to, from);
  } else if (offset > 8) {
    // Each copy is one period, taken from before the match, so that none waits for the one before it.
    uint8_t period[kWide];
    move_bytes<kWide>(period, from);
    for (; to < end; to += offset) move_bytes<kWide>(to, period);
  } else {
    const uint64_t word = (load<uint64_t>(from) & (~uint64_t{0} >> (64 - 8 * offset))) * kRepeat[offset];
    if (std::has_single_bit(offset)) {
      for (; to < end; to += kWide) store(to, std::array{word, word, word, word});
    } else {
      for (const size_t stride = offset == 3 ? 6 : offset; to < end; to += stride) store(to, word);
    }
  }
}

// Adds length bytes to `length`. False if they reach `limit`.
inline bool extend(const uint8_t*& in, const uint8_t* limit, size_t& length) {
  while (in < limit) {
    const uint8_t byte = *in++;
    length += byte;
    if (byte != 255) return true;
  }
  return false;
}

// The fast path: whole sequences, with wide copies, while both buffers have room to spare. It stops in front
// of any sequence that is near an end or is not plainly valid, and leaves that one to Lz4sDecoder::step().
void decode_wide(Bytes& data, MutableBytes out, size_t& position, size_t stop) {
  if (data.size() <= kMargin || out.size() <= kMargin) return;
  const uint8_t* const in_limit = data.data() + data.size() - kMargin;
  uint8_t* const start = out.data();
  uint8_t* const out_limit = start + out.size() - kMargin;
  uint8_t* const out_stop = std::min(out_limit, start + stop);
  const uint8_t* sequence = data.data();
  uint8_t* done = start + position;

  while (sequence < in_limit && done < out_stop) {
    const uint8_t* in = sequence + 1;
    size_t literals = *sequence >> 4;
    size_t match = *sequence & 15;
    if (literals < 15) {
      move_bytes<16>(done, in);
    } else {
      if (!extend(in, in_limit, literals)) break;
      if (static_cast<ptrdiff_t>(literals) > std::min(in_limit - in, out_limit - done)) break;
      for (size_t copied = 0; copied < literals; copied += kWide)
        move_bytes<kWide>(done + copied, in + copied);
    }
    uint8_t* const to = done + literals;
    const size_t offset = load<uint16_t>(in + literals);
    in += literals + 2;
    if (offset - 1 >= static_cast<size_t>(to - start) || match == 0) [[unlikely]]
      break;

    // Without the 4 added, a first length byte is too common and too erratic to branch on.
    const bool has_length_byte = match == 15;
    match += *in & -static_cast<size_t>(has_length_byte);
    in += has_length_byte;
    if (match <= std::min(offset, kWide)) [[likely]] {
      move_bytes<kWide>(to, to - offset);
    } else {
      if (match == 15 + 255 && !extend(in, in_limit, match)) break;
      if (match > static_cast<size_t>(out_limit + kWide - to)) break;
      copy_match(to, offset, match);
    }
    sequence = in;
    done = to + match;
  }
  data = data.subspan(sequence - data.data());
  position = done - start;
}

}  // namespace

void Lz4sDecoder::run(Bytes& data, MutableBytes out, size_t& position, size_t stop) {
  out = out.first(std::min<uint64_t>(out.size(), position + left_));
  do {
    if (next_ == Next::token) {
      const size_t before = position;
      decode_wide(data, out, position, stop);
      left_ -= position - before;
    }
    // After the last byte, the rest of the data is still read to see that it ends there.
  } while ((position < stop || left_ == 0) && step(data, out, position));
}

// Takes one header byte or copies one run. False if it cannot go on.
bool Lz4sDecoder::step(Bytes& data, MutableBytes out, size_t& position) {
  if (next_ == Next::nothing) return false;
  if (next_ != Next::literals && next_ != Next::match) {
    if (data.empty()) return false;
    take_header_byte(data[0]);
    data = data.subspan(1);
    return true;
  }

  uint64_t& run_left = next_ == Next::literals ? literals_ : match_;
  if (run_left > left_) damaged("is longer than its block");
  uint8_t* const to = out.data() + position;
  size_t count = std::min<uint64_t>(run_left, out.size() - position);
  if (next_ == Next::literals) {
    count = std::min(count, data.size());
    std::copy_n(data.data(), count, to);
    data = data.subspan(count);
  } else if (count > 0) {
    if (offset_ == 0 || offset_ > position) damaged("refers to bytes before its start");
    // The part that is already there doubles with each copy.
    for (size_t copied = 0; copied < count;) {
      const size_t piece = std::min(count - copied, offset_ + copied);
      std::memcpy(to + copied, to - offset_, piece);
      copied += piece;
    }
  }
  position += count;
  left_ -= count;
  run_left -= count;
  if (run_left > 0) return false;
  next_ = next_ == Next::literals ? Next::offset_low : Next::token;
  return true;
}

void Lz4sDecoder::take_header_byte(uint8_t byte) {
  switch (next_) {
    case Next::token:
      literals_ = byte >> 4;
      match_ = byte & 15;
      next_ = byte == 0 ? Next::nothing : literals_ == 15 ? Next::literal_count : Next::literals;
      break;
    case Next::literal_count:
      literals_ += byte;
      if (byte != 255) next_ = Next::literals;
      break;
    case Next::offset_low:
      // One writer ends with a token of 0 where the last, unused offset would be.
      offset_ = byte;
      next_ = left_ == 0 && match_ == 0 && byte == 0 ? Next::nothing : Next::offset_high;
      break;
    case Next::offset_high:
      offset_ |= size_t{byte} << 8;
      next_ = match_ == 15 ? Next::match_length : Next::match;
      break;
    default:
      match_ += byte;
      if (byte != 255) next_ = Next::match;
  }
}

void Lz4sDecoder::finish() const {
  if (left_ > 0) damaged(fmt::format("ends {} bytes short of its block", left_));
  if (literals_ > 0 || match_ > 0) damaged("is longer than its block");
}

size_t decode_lz4s(Bytes data, MutableBytes out, size_t wanted) {
  Lz4sDecoder decoder(out.size());
  size_t position = 0;
  decoder.run(data, out, position, wanted);
  if (position < wanted || position == out.size()) decoder.finish();
  return position;
}

Lz4sStream::Lz4sStream(uint64_t block_bytes, std::function<void(Bytes)> sink)
    : decoder_(block_bytes), sink_(std::move(sink)), window_(kHistory + 512 * kKiB) {}

void Lz4sStream::feed(Bytes data) {
  while (true) {
    decoder_.run(data, window_, position_, window_.size());
    if (position_ < window_.size()) return;
    flush();
    std::copy(window_.end() - kHistory, window_.end(), window_.begin());
    position_ = flushed_ = kHistory;
  }
}

void Lz4sStream::finish() {
  decoder_.finish();
  flush();
}

void Lz4sStream::flush() {
  sink_(Bytes(window_).subspan(flushed_, position_ - flushed_));
}

}  // namespace bvpfs
