// The fast path of the LZ4S decoder: whole sequences, with wide copies, while both buffers have room to
// spare.
#pragma once

#include "core/base/bytes.h"

namespace bvpfs {

enum class Instructions { baseline, widest };  // `widest` is chosen at run time

// Takes sequences from the front of `data` and writes them at out[position], until `position` reaches `stop`.
// It scribbles on `out` past the position, and stops in front of any sequence that is near an end or is not
// plainly valid.
void decode_wide(Bytes& data, MutableBytes out, size_t& position, size_t stop, Instructions instructions);

}  // namespace bvpfs
