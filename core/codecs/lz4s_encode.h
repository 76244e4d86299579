// LZ4S made from the output of liblz4.
#pragma once

#include "core/codecs/codec.h"

namespace bvpfs {

// As Codec::encode, for a block of any size.
size_t encode_lz4s(Bytes block, Effort effort, MutableBytes out);

}  // namespace bvpfs
