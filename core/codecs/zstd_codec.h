// The "BVPFS_zstd" encoding: a byte that names the filters, then a zstd frame. See docs/extensions.md.
#pragma once

#include "core/codecs/codec.h"

namespace bvpfs {

// As Codec::decode and Codec::encode.
size_t decode_zstd(Bytes data, const BlockLayout& layout, MutableBytes out, size_t wanted);
size_t encode_zstd(Bytes block, const BlockLayout& layout, Effort effort, MutableBytes out);

}  // namespace bvpfs
