#include "core/codecs/lz4s_decode.h"

#include <algorithm>

#include "core/base/error.h"

namespace bvpfs {
namespace {

constexpr size_t kHistory = 64 * kKiB;

[[noreturn]] void damaged(std::string_view what) {
  fail(Cause::invalid, "LZ4S data {}", what);
}

}  // namespace

void Lz4sDecoder::run(Bytes& data, MutableBytes out, size_t& position, size_t stop) {
  out = out.first(std::min<uint64_t>(out.size(), position + left_));
  do {
    if (next_ == Next::token) {
      const size_t before = position;
      decode_wide(data, out, position, stop, instructions_);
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

size_t decode_lz4s(Bytes data, MutableBytes out, size_t wanted, Instructions instructions) {
  Lz4sDecoder decoder(out.size(), instructions);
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
