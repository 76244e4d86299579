#include "core/codecs/codec.h"

#include <libdeflate.h>

#include <memory>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/codecs/lz4s_decode.h"
#include "core/codecs/lz4s_encode.h"
#include "core/codecs/zstd_codec.h"

namespace bvpfs {
namespace {

size_t decode_raw(Bytes data, const BlockLayout&, MutableBytes out, size_t wanted) {
  if (data.size() != out.size())
    fail(Cause::invalid, "raw data has {} bytes, not {}", data.size(), out.size());
  std::copy_n(data.begin(), wanted, out.begin());
  return wanted;
}

size_t encode_raw(Bytes block, const BlockLayout&, Effort, MutableBytes out) {
  std::copy(block.begin(), block.end(), out.begin());
  return block.size();
}

size_t decode_deflate(Bytes data, const BlockLayout&, MutableBytes out, size_t /*wanted*/) {
  thread_local const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> state(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!state) throw std::bad_alloc();
  if (libdeflate_deflate_decompress(state.get(), data.data(), data.size(), out.data(), out.size(), nullptr) !=
      LIBDEFLATE_SUCCESS) {
    fail(Cause::invalid, "Deflate data is damaged, or does not give {} bytes", out.size());
  }
  return out.size();
}

size_t encode_deflate(Bytes block, const BlockLayout&, Effort effort, MutableBytes out) {
  using State = std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)>;
  thread_local const State fast(libdeflate_alloc_compressor(1), libdeflate_free_compressor);
  thread_local const State normal(libdeflate_alloc_compressor(6), libdeflate_free_compressor);
  const State& state = effort == Effort::fast ? fast : normal;
  if (!state) throw std::bad_alloc();
  return libdeflate_deflate_compress(state.get(), block.data(), block.size(), out.data(), out.size());
}

// In the order of Encoding.
constexpr Codec kCodecs[] = {
    {Encoding::raw, "raw", "raw", "", decode_raw, encode_raw},
    {Encoding::lz4s, "lz4s", "lz4s", "",
     [](Bytes data, const BlockLayout&, MutableBytes out, size_t wanted) {
       return decode_lz4s(data, out, wanted);
     },
     [](Bytes block, const BlockLayout&, Effort effort, MutableBytes out) {
       return encode_lz4s(block, effort, out);
     }},
    {Encoding::deflate, "deflate", "BVPFS_deflate", "BVPFS_deflate", decode_deflate, encode_deflate},
    {Encoding::zstd, "zstd", "BVPFS_zstd", "BVPFS_zstd", decode_zstd, encode_zstd},
};

}  // namespace

const Codec& codec_for(Encoding encoding) {
  return kCodecs[static_cast<size_t>(encoding)];
}

const Codec* find_codec(std::string_view name) {
  const std::string lower = lower_case(name);
  if (lower == "lz4") return &codec_for(Encoding::lz4s);
  for (const Codec& codec : kCodecs) {
    if (lower == codec.name || lower == lower_case(codec.manifest_name)) return &codec;
  }
  return nullptr;
}

}  // namespace bvpfs
