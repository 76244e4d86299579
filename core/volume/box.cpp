#include "core/volume/box.h"

#include <fmt/core.h>

#include <cstring>

namespace bvpfs {
namespace {

template <class CopyRow>
void for_each_row(uint8_t* to, Pitch to_pitch, const uint8_t* from, Pitch from_pitch, const Vec3& extent,
                  CopyRow copy_row) {
  const uint64_t rows = extent[1];
  for (uint64_t slices = extent[2]; slices > 0; --slices, to += to_pitch.slice, from += from_pitch.slice) {
    for (uint64_t row = 0; row < rows; ++row) copy_row(to + row * to_pitch.row, from + row * from_pitch.row);
  }
}

// Rows of kWidth to 2 * kWidth bytes, as two fixed-size moves that may overlap: a call to memcpy costs more
// than copying a row this short.
template <size_t kWidth>
void copy_short_rows(uint8_t* to, Pitch to_pitch, const uint8_t* from, Pitch from_pitch, const Vec3& extent) {
  const uint64_t tail = extent[0] - kWidth;
  for_each_row(to, to_pitch, from, from_pitch, extent, [tail](uint8_t* target, const uint8_t* source) {
    std::memcpy(target, source, kWidth);
    std::memcpy(target + tail, source + tail, kWidth);
  });
}

}  // namespace

std::string to_string(const Vec3& size) {
  return fmt::format("{}x{}x{}", size[0], size[1], size[2]);
}

std::string to_string(const Box& box) {
  return fmt::format("{}:{},{}:{},{}:{}", box.low[0], box.high[0], box.low[1], box.high[1], box.low[2],
                     box.high[2]);
}

void copy_rows(uint8_t* to, Pitch to_pitch, const uint8_t* from, Pitch from_pitch, const Vec3& extent) {
  const uint64_t width = extent[0];
  if (width == to_pitch.row && width == from_pitch.row && extent[1] > 1) {
    return copy_rows(to, to_pitch, from, from_pitch, {width * extent[1], 1, extent[2]});
  }
  if (width < 8 || width > 128) {
    return for_each_row(
        to, to_pitch, from, from_pitch, extent,
        [width](uint8_t* target, const uint8_t* source) { std::memcpy(target, source, width); });
  }
  if (width == 16)
    return for_each_row(to, to_pitch, from, from_pitch, extent,
                        [](uint8_t* target, const uint8_t* source) { std::memcpy(target, source, 16); });
  if (width <= 16) return copy_short_rows<8>(to, to_pitch, from, from_pitch, extent);
  if (width <= 32) return copy_short_rows<16>(to, to_pitch, from, from_pitch, extent);
  if (width <= 64) return copy_short_rows<32>(to, to_pitch, from, from_pitch, extent);
  copy_short_rows<64>(to, to_pitch, from, from_pitch, extent);
}

}  // namespace bvpfs
