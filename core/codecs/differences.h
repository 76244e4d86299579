// The reversible filters in front of zstd. Neighbouring voxels are alike, so their differences are small.
#pragma once

#include "core/codecs/codec.h"

namespace bvpfs {

// In each of these, both sides have layout.bytes() and do not overlap. *Planes* are layout.element_bytes
// arrays of layout.size bytes, one after another: the first byte of every element, then the second, and so
// on.
void split_planes(const uint8_t* elements, const BlockLayout& layout, uint8_t* planes);
void join_planes(const uint8_t* planes, const BlockLayout& layout, uint8_t* elements);

// Subtracts from each byte of the planes the one before it along `axis`, if there is one, modulo 256.
void take_differences(const uint8_t* planes, const BlockLayout& layout, int axis, uint8_t* out);
// The inverse, in place.
void sum_differences(uint8_t* planes, const BlockLayout& layout, int axis);

}  // namespace bvpfs
