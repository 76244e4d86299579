// The encodings of block data. All functions are thread-safe.
#pragma once

#include <optional>
#include <string_view>

#include "core/base/bytes.h"

#include "core/volume/box.h"

namespace bvpfs {

enum class Encoding : uint8_t { raw, lz4s, deflate, zstd };

// What a codec may know of the array that it compresses.
struct BlockLayout {
  Vec3 size{};  // in elements
  uint32_t element_bytes = 1;

  uint64_t bytes() const { return product(size) * element_bytes; }
};

enum class Effort { fast, normal };

struct Codec {
  Encoding encoding;
  std::string_view name;           // as --codec takes it
  std::string_view manifest_name;  // the value of "encoding"
  std::string_view extension;      // that a manifest must require to use it; empty for core BVP

  // `out` has layout.bytes(). Decodes at least the first `wanted` of them, and returns how many it did.
  // Throws if the data is damaged or, when all is wanted, gives any other number of bytes. Safe on any input.
  size_t (*decode)(Bytes data, const BlockLayout& layout, MutableBytes out, size_t wanted);

  // `out` has max_encoded_bytes(block.size()). Returns the encoded size. Deterministic.
  size_t (*encode)(Bytes block, const BlockLayout& layout, Effort effort, MutableBytes out);
};

const Codec& codec_for(Encoding encoding);
// By either name, in any letter case. "lz4", as the paper's converter spells it, is LZ4S.
const Codec* find_codec(std::string_view name);

// What a decoder allocates for itself.
inline uint64_t decoding_scratch_bytes(Encoding encoding, const BlockLayout& layout) {
  return encoding == Encoding::zstd && layout.element_bytes > 1 ? layout.bytes() : 0;
}

// No sane encoder needs more for a block of `bytes`.
constexpr uint64_t max_encoded_bytes(uint64_t bytes) {
  return bytes + bytes / 2 + 4 * kKiB;
}

}  // namespace bvpfs
