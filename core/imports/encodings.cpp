#include "core/imports/encodings.h"

#include <bzlib.h>
#include <zlib.h>

#include <cctype>
#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

constexpr size_t kBufferBytes = 64 * kKiB;

struct Zlib {
  static constexpr uint8_t kFirstByte = 0x1f;
  static constexpr uint64_t kBestRatio = 1032;
  z_stream stream{};

  void start() {
    constexpr int kGzipOrZlib = 32;
    if (inflateInit2(&stream, MAX_WBITS + kGzipOrZlib) != Z_OK) throw std::bad_alloc();
  }
  void end() { inflateEnd(&stream); }
  // Returns whether a member has ended, and so has passed its checksum.
  bool step() {
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_OK || status == Z_STREAM_END) return status == Z_STREAM_END;
    if (status == Z_BUF_ERROR) return false;
    fail(Cause::invalid, "the compressed data is damaged ({})", stream.msg ? stream.msg : zError(status));
  }
};

struct Bzip2 {
  static constexpr uint8_t kFirstByte = 'B';
  static constexpr uint64_t kBestRatio = 2'000'000;
  bz_stream stream{};

  void start() {
    if (BZ2_bzDecompressInit(&stream, 0, 0) != BZ_OK) throw std::bad_alloc();
  }
  void end() { BZ2_bzDecompressEnd(&stream); }
  bool step() {
    const int status = BZ2_bzDecompress(&stream);
    if (status != BZ_OK && status != BZ_STREAM_END) fail(Cause::invalid, "the bzip2 data is damaged");
    return status == BZ_STREAM_END;
  }
};

template <class Codec>
class DecodingSource final : public ByteSource {
 public:
  explicit DecodingSource(Source compressed) : compressed_(std::move(compressed)) { codec_.start(); }
  ~DecodingSource() override { codec_.end(); }

  size_t read(MutableBytes out) override {
    auto& stream = codec_.stream;
    size_t done = 0;
    while (done < out.size() && (!at_member_end_ || next_member())) {
      const bool has_input = refill();
      const auto room = static_cast<unsigned>(std::min<size_t>(out.size() - done, kGiB));
      stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data() + done);
      stream.avail_out = room;
      at_member_end_ = codec_.step();
      if (!has_input && !at_member_end_ && stream.avail_out == room) fail_truncated();
      done += room - stream.avail_out;
    }
    return done;
  }

  uint64_t max_left() const override {
    const uint64_t left = compressed_->max_left();
    return left > UINT64_MAX / 2 / Codec::kBestRatio ? UINT64_MAX
                                                     : (left + 2 * kBufferBytes) * Codec::kBestRatio;
  }

  void finish() override {
    while (!at_member_end_) read_text(kBufferBytes);
  }

 private:
  bool refill() {
    auto& stream = codec_.stream;
    if (stream.avail_in == 0) {
      stream.next_in = reinterpret_cast<decltype(stream.next_in)>(buffer_.data());
      stream.avail_in = compressed_->read(buffer_);
    }
    return stream.avail_in > 0;
  }

  // As gzip does, ignores what follows a member unless it is another.
  bool next_member() {
    if (!refill() || *codec_.stream.next_in != Codec::kFirstByte) return false;
    codec_.end();
    codec_.start();
    at_member_end_ = false;
    return true;
  }

  Source compressed_;
  std::vector<uint8_t> buffer_ = std::vector<uint8_t>(kBufferBytes);
  Codec codec_;
  bool at_member_end_ = false;
};

// `bytes` bytes from text, which append(piece, word) takes a word at a time. Words longer than `max_letters`
// are cut.
template <class Append>
Source parsed_words(Source source, uint64_t bytes, size_t max_letters, Append append) {
  const std::shared_ptr<ByteSource> text = std::move(source);
  auto next = [=, word = std::string(), left = bytes](std::vector<uint8_t>& piece) mutable {
    piece.clear();
    const auto end_word = [&] {
      if (!word.empty() && piece.size() < left) append(piece, word);
      word.clear();
    };
    while (piece.empty()) {
      const std::string letters = text->read_text(kBufferBytes);
      if (letters.empty() && word.empty()) fail_truncated();
      if (letters.empty()) end_word();
      for (const char letter : letters) {
        const bool separates = letter == ',' || std::isspace(static_cast<unsigned char>(letter));
        if (!separates) word += letter;
        if (separates || word.size() == max_letters) end_word();
      }
    }
    left -= piece.size();
  };
  return generated(bytes, std::move(next), text);
}

float widened(uint16_t half) {
  const int exponent = half >> 10 & 0x1f;
  const int fraction = half & 0x3ff;
  float magnitude = fraction == 0 ? INFINITY : NAN;
  if (exponent == 0) magnitude = std::ldexp(static_cast<float>(fraction), -24);
  if (exponent > 0 && exponent < 31)
    magnitude = std::ldexp(static_cast<float>(fraction + 1024), exponent - 25);
  return half >> 15 ? -magnitude : magnitude;
}

}  // namespace

bool is_gzip(std::string_view start) {
  return start.starts_with("\x1f\x8b\x08");
}

Source inflated(Source compressed) {
  return std::make_unique<DecodingSource<Zlib>>(std::move(compressed));
}

Source bunzipped(Source compressed) {
  return std::make_unique<DecodingSource<Bzip2>>(std::move(compressed));
}

Source unpacked_source(const std::string& path) {
  return is_gzip(file_source(path)->read_text(3)) ? inflated(file_source(path)) : file_source(path);
}

Source parsed_numbers(Source text, Scalar scalar, uint64_t bytes) {
  constexpr size_t kMaxLetters = 512;
  if (bytes / size_of(scalar) > text->max_left()) fail_truncated();
  return parsed_words(std::move(text), bytes, kMaxLetters,
                      [=](std::vector<uint8_t>& piece, const std::string& word) {
                        with_scalar(scalar, [&](auto zero) {
                          const auto value = to_number<decltype(zero)>(word);
                          if (!value || word.size() == kMaxLetters) {
                            fail(Cause::invalid, "'{:.40}' in the data is not a value of type {}", word,
                                 to_string(VoxelType{scalar}));
                          }
                          piece.resize(piece.size() + sizeof zero);
                          store(&piece[piece.size() - sizeof zero], *value);
                        });
                      });
}

Source parsed_hex(Source text, uint64_t bytes) {
  if (bytes > text->max_left()) fail_truncated();
  return parsed_words(std::move(text), bytes, 2, [](std::vector<uint8_t>& piece, std::string_view word) {
    if (std::from_chars(word.begin(), word.end(), piece.emplace_back(), 16).ptr - word.begin() != 2) {
      fail(Cause::invalid, "'{}' in the data is not two hexadecimal digits", word);
    }
  });
}

Source widened_halves(Source source, bool big_endian, uint64_t bytes) {
  const std::shared_ptr<ByteSource> halves = std::move(source);
  if (bytes / 2 > halves->max_left()) fail_truncated();
  const auto next = [=](std::vector<uint8_t>& piece) {
    const std::string stored = halves->read_text(kBufferBytes);
    if (stored.size() < 2) fail_truncated();
    piece.resize(stored.size() / 2 * sizeof(float));
    for (size_t index = 0; index < stored.size() / 2; ++index) {
      const auto half = load<uint16_t>(&bytes_of(stored)[index * 2]);
      store(&piece[index * sizeof(float)], widened(big_endian ? __builtin_bswap16(half) : half));
    }
  };
  return generated(bytes, next, halves);
}

}  // namespace bvpfs
