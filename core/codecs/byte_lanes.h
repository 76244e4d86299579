// Sixteen bytes at a time, in the vector instructions that every x86-64 and ARM64 machine has.
#pragma once

#include "core/base/bytes.h"

namespace bvpfs {

using Lanes = uint8_t __attribute__((vector_size(16)));
constexpr size_t kLanes = sizeof(Lanes);

// Sets out[i] = combine(a[i], b[i]) in rising order. `out` may be `a`. It may lie ahead of `b` only by at
// least kLanes or `count` bytes.
template <class Combine>
void combine_bytes(uint8_t* out, const uint8_t* a, const uint8_t* b, size_t count, Combine combine) {
  size_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    store<Lanes>(out + at, combine(load<Lanes>(a + at), load<Lanes>(b + at)));
  }
  for (; at < count; ++at) out[at] = static_cast<uint8_t>(combine(a[at], b[at]));
}

// Calls visit(width), with a compile-time constant for the common widths of a voxel.
void with_width(size_t width, auto visit) {
  if (width == 1) return visit(std::integral_constant<size_t, 1>());
  if (width == 2) return visit(std::integral_constant<size_t, 2>());
  if (width == 4) return visit(std::integral_constant<size_t, 4>());
  visit(width);
}

}  // namespace bvpfs
