// Every way to decode LZ4S agrees with a naive decoder. Two bytes choose where to stop early and how to cut
// the stream, and the rest is the stream.
#include <cstdlib>
#include <optional>

#include "core/base/error.h"
#include "core/codecs/lz4s_decode.h"

namespace bvpfs {
namespace {

using Data = std::vector<uint8_t>;

struct Naive {
  Data bytes;  // up to the first damage
  bool is_well_formed = false;
  size_t first_end = SIZE_MAX;  // any sequence without a match can be the last of a shorter block
};

// Too slow under sanitizers for streams that fill the window of Lz4sStream, but for this.
__attribute__((no_sanitize("address", "undefined", "coverage"))) void repeat(uint8_t* to, size_t offset,
                                                                             size_t count) {
  for (const uint8_t* from = to - offset; count > 0; --count) *to++ = *from++;
}

Naive decode_naively(Bytes data) {
  Naive result;
  Data& out = result.bytes;
  size_t at = 0;
  const auto next = [&] { return at++ < data.size() ? data[at - 1] : uint8_t{0}; };
  const auto length = [&](size_t total) {
    for (uint8_t byte = total == 15 ? 255 : 0; byte == 255; total += byte) byte = next();
    return total;
  };
  while (const uint8_t token = next()) {
    const size_t literals = length(token >> 4);
    for (size_t count = 0; count < literals && at < data.size(); ++count) out.push_back(next());
    size_t offset = next();
    offset |= size_t{next()} << 8;
    const size_t match = length(token & 15);
    if (match == 0) result.first_end = std::min(result.first_end, out.size());
    if (at > data.size() || (match > 0 && (offset == 0 || offset > out.size()))) return result;
    out.resize(out.size() + match);
    if (match > 0) repeat(out.data() + out.size() - match, offset, match);
  }
  result.is_well_formed = at <= data.size();
  return result;
}

// Nothing if it is refused.
std::optional<Data> decode_block(Bytes data, size_t size, size_t wanted, Instructions instructions) try {
  Data out(size);
  out.resize(decode_lz4s(data, out, wanted, instructions));
  return out;
} catch (const Error&) {
  return std::nullopt;
}

std::optional<Data> decode_stream(Bytes data, size_t size, size_t piece_bytes) try {
  Data out;
  Lz4sStream stream(size, [&](Bytes piece) { out.insert(out.end(), piece.begin(), piece.end()); });
  for (size_t at = 0; at < data.size(); at += piece_bytes) {
    const Bytes piece = data.subspan(at, std::min(piece_bytes, data.size() - at));
    stream.feed(Data(piece.begin(), piece.end()));  // a copy, so that reading past its end shows
  }
  stream.finish();
  return out;
} catch (const Error&) {
  return std::nullopt;
}

void require(bool condition) {
  if (!condition) std::abort();
}

void exercise(Bytes data, uint8_t stop, uint8_t cut) {
  const Naive naive = decode_naively(data);
  const size_t size = naive.bytes.size();
  const std::optional<Data> streamed = decode_stream(data, size, size_t{cut} * cut + 1);
  require(streamed ? streamed == naive.bytes : !naive.is_well_formed);

  for (const Instructions instructions : {Instructions::baseline, Instructions::widest}) {
    require(decode_block(data, size, size, instructions) == streamed);
    require(!decode_block(data, size + 1 + cut, size + 1 + cut, instructions));
    const size_t wanted = size * stop / 256;
    if (decode_block(data, wanted, wanted, instructions))
      require(size == 0 || wanted >= naive.first_end || !naive.is_well_formed);

    const std::optional<Data> start = decode_block(data, size, wanted, instructions);
    require(start ? start->size() >= wanted && std::equal(start->begin(), start->end(), naive.bytes.begin())
                  : !naive.is_well_formed);
  }
}

}  // namespace
}  // namespace bvpfs

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size > 2) bvpfs::exercise({data + 2, size - 2}, data[0], data[1]);
  return 0;
}
