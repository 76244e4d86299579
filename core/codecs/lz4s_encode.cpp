#include "core/codecs/lz4s_encode.h"

#include <lz4.h>
#include <lz4hc.h>

#include <vector>

namespace bvpfs {
namespace {

constexpr size_t kNibble = 15;  // a length of at least this continues in further bytes
constexpr size_t kLz4ShortestMatch = 4;
constexpr size_t kWideCopy = 32;
constexpr size_t kPieceBytes = kMiB;  // compressed at a time, since liblz4 counts in int
constexpr int kQuickestHcLevel = 1;
constexpr int kFastAcceleration = 20;
constexpr size_t kSampleBytes = 4 * kKiB;

// `out` has room for LZ4_compressBound(). The streaming interface hashes five bytes where the plain one
// hashes four, which on voxels is both faster and smaller.
int compress_greedily(Bytes data, int acceleration, std::vector<char>& out) {
  LZ4_stream_t stream;
  LZ4_initStream(&stream, sizeof stream);
  return LZ4_compress_fast_continue(&stream, text_of(data).data(), out.data(), static_cast<int>(data.size()),
                                    static_cast<int>(out.size()), acceleration);
}

// LZ4HC takes five times as long, and gains least on noisy data. A sample from the middle tells.
bool rewards_search(Bytes piece, std::vector<char>& scratch) {
  if (piece.size() < 2 * kSampleBytes) return true;
  const size_t size = compress_greedily(piece.subspan(piece.size() / 2, kSampleBytes), 1, scratch);
  // Past its 64 KiB window the search is slower still, so it has to gain more.
  const size_t percent = piece.size() <= 64 * kKiB ? 60 : piece.size() <= 128 * kKiB ? 55 : 50;
  return size < kSampleBytes * percent / 100;
}

// The result is readable for kWideCopy bytes past its end, and lasts until this thread's next call.
Bytes compress_lz4(Bytes piece, Effort effort) {
  thread_local std::vector<char> buffer;
  const int size = static_cast<int>(piece.size());
  const int room = LZ4_compressBound(size);
  if (buffer.size() < room + kWideCopy) buffer.resize(room + kWideCopy);
  const int count = effort == Effort::normal && rewards_search(piece, buffer)
                        ? LZ4_compress_HC(text_of(piece).data(), buffer.data(), size, room, kQuickestHcLevel)
                        : compress_greedily(piece, effort == Effort::fast ? kFastAcceleration : 1, buffer);
  if (count == 0) throw std::bad_alloc();
  return bytes_of({buffer.data(), static_cast<size_t>(count)});
}

size_t read_length(size_t length, const uint8_t*& in) {
  if (length < kNibble) return length;
  while (true) {
    length += *in;
    if (*in++ != 255) return length;
  }
}

void write_length(size_t length, uint8_t*& out) {
  if (length < kNibble) return;
  for (length -= kNibble; length >= 255; length -= 255) *out++ = 255;
  *out++ = static_cast<uint8_t>(length);
}

// Rewrites each match length without LZ4's bias. The last sequence, which is only literals, gets an empty
// match at offset 1, so that more sequences may follow. Returns the new end of the output.
uint8_t* transcode(Bytes lz4, uint8_t* out) {
  const uint8_t* in = lz4.data();
  const uint8_t* const end = in + lz4.size();
  while (true) {
    const uint8_t* const sequence = in;
    const uint8_t token = *in++;
    const size_t literals = read_length(token >> 4, in);
    in += literals;
    if (in == end) {
      out = std::copy(sequence, end, out);
      store<uint16_t>(out, 1);
      return out + 2;
    }
    in += 2;
    const size_t unchanged = in - sequence;
    std::memcpy(out, sequence, kWideCopy);
    if (unchanged > kWideCopy) std::memcpy(out, sequence, unchanged);
    const size_t match = read_length(token & kNibble, in) + kLz4ShortestMatch;
    *out = static_cast<uint8_t>((token & ~kNibble) | std::min(match, kNibble));
    out += unchanged;
    write_length(match, out);
  }
}

}  // namespace

size_t encode_lz4s(Bytes block, Effort effort, MutableBytes out) {
  uint8_t* end = out.data();
  for (size_t done = 0; done < block.size(); done += kPieceBytes) {
    end =
        transcode(compress_lz4(block.subspan(done, std::min(kPieceBytes, block.size() - done)), effort), end);
  }
  *end++ = 0;
  return end - out.data();
}

}  // namespace bvpfs
