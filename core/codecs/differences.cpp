#include "core/codecs/differences.h"

#include <functional>
#include <utility>

#include "core/codecs/byte_lanes.h"

namespace bvpfs {
namespace {

// Planes are a series of runs along an axis, in which neighbours lie `step` bytes apart.
struct Runs {
  size_t step = 1;
  size_t length = 0;

  Runs(const Vec3& size, int axis) {
    for (int lower = 0; lower < axis; ++lower) step *= size[lower];
    length = step * size[axis];
  }
};

template <size_t kBy, size_t... kLane>
Lanes shifted_up(Lanes lanes, std::index_sequence<kLane...>) {
  return __builtin_shufflevector(Lanes{}, lanes, (kLanes + kLane - kBy)...);
}

void running_sum(uint8_t* row, size_t count) {
  constexpr std::make_index_sequence<kLanes> kAll;
  uint8_t sum = 0;
  size_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    auto lanes = load<Lanes>(row + at);
    lanes += shifted_up<1>(lanes, kAll);
    lanes += shifted_up<2>(lanes, kAll);
    lanes += shifted_up<4>(lanes, kAll);
    lanes += shifted_up<8>(lanes, kAll);
    store<Lanes>(row + at, lanes + sum);
    sum += lanes[kLanes - 1];
  }
  for (; at < count; ++at) row[at] = sum += row[at];
}

// Writes the columns of a matrix as rows. A constant side lets the compiler use vector shuffles.
void transpose(const uint8_t* __restrict from, auto rows, auto columns, uint8_t* __restrict to) {
  if constexpr (std::is_class_v<decltype(rows)>) {
    for (size_t column = 0; column < columns; ++column) {
      for (size_t row = 0; row < rows; ++row) to[column * rows + row] = from[row * columns + column];
    }
  } else {
    for (size_t row = 0; row < rows; ++row) {
      for (size_t column = 0; column < columns; ++column)
        to[column * rows + row] = from[row * columns + column];
    }
  }
}

}  // namespace

void split_planes(const uint8_t* elements, const BlockLayout& layout, uint8_t* planes) {
  with_width(layout.element_bytes,
             [&](auto width) { transpose(elements, product(layout.size), width, planes); });
}

void join_planes(const uint8_t* planes, const BlockLayout& layout, uint8_t* elements) {
  with_width(layout.element_bytes,
             [&](auto width) { transpose(planes, width, product(layout.size), elements); });
}

void take_differences(const uint8_t* planes, const BlockLayout& layout, int axis, uint8_t* out) {
  const auto [step, length] = Runs(layout.size, axis);
  for (size_t run = 0; run < layout.bytes(); run += length) {
    std::memcpy(out + run, planes + run, step);
    combine_bytes(out + run + step, planes + run + step, planes + run, length - step, std::minus());
  }
}

void sum_differences(uint8_t* planes, const BlockLayout& layout, int axis) {
  const auto [step, length] = Runs(layout.size, axis);
  for (uint8_t* run = planes; run < planes + layout.bytes(); run += length) {
    if (step == 1) {
      running_sum(run, length);
    } else {
      for (uint8_t* at = run + step; at < run + length; at += step) {
        combine_bytes(at, at, at - step, step, std::plus());
      }
    }
  }
}

}  // namespace bvpfs
