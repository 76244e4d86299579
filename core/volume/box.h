// Integer boxes, and dense arrays laid out x fastest.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

namespace bvpfs {

using Vec3 = std::array<uint64_t, 3>;

constexpr Vec3 operator+(const Vec3& a, const Vec3& b) {
  return {a[0] + b[0], a[1] + b[1], a[2] + b[2]};
}
constexpr Vec3 operator-(const Vec3& a, const Vec3& b) {
  return {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
}
constexpr uint64_t product(const Vec3& size) {
  return size[0] * size[1] * size[2];
}
// The index of `point` in a dense array of `size`.
constexpr uint64_t linear_index(const Vec3& point, const Vec3& size) {
  return (point[2] * size[1] + point[1]) * size[0] + point[0];
}
constexpr Vec3 point_at(uint64_t index, const Vec3& size) {
  return {index % size[0], index / size[0] % size[1], index / size[0] / size[1]};
}
std::string to_string(const Vec3& size);  // "4x5x6"

// Half-open: low <= point < high.
struct Box {
  Vec3 low{};
  Vec3 high{};

  static constexpr Box at(const Vec3& position, const Vec3& size) { return {position, position + size}; }
  constexpr Vec3 size() const { return high - low; }  // requires !empty()
  constexpr bool empty() const { return low[0] >= high[0] || low[1] >= high[1] || low[2] >= high[2]; }
  constexpr bool contains(const Box& other) const { return intersect(other) == other; }
  constexpr Box intersect(const Box& other) const {
    return {{std::max(low[0], other.low[0]), std::max(low[1], other.low[1]), std::max(low[2], other.low[2])},
            {std::min(high[0], other.high[0]), std::min(high[1], other.high[1]),
             std::min(high[2], other.high[2])}};
  }
  constexpr bool meets(const Box& other) const { return !intersect(other).empty(); }
  constexpr Box relative_to(const Vec3& origin) const { return {low - origin, high - origin}; }
  constexpr bool operator==(const Box&) const = default;
};
std::string to_string(const Box& box);  // "0:4,0:5,0:6", as --region takes it

// Calls visit(box) for the boxes, at most five and in order, that make up the elements [first, last) of a
// dense array of `size`. Each box is contiguous in the array.
template <class Visit>
void for_each_box_of_range(const Vec3& size, uint64_t first, uint64_t last, Visit&& visit) {
  const uint64_t slice = size[0] * size[1];
  while (first < last) {
    const Vec3 point = point_at(first, size);
    const uint64_t left = last - first;
    Vec3 extent{size[0], size[1], left / slice};
    if (point[0] != 0 || left < size[0]) {
      extent = {std::min(size[0] - point[0], left), 1, 1};
    } else if (point[1] != 0 || left < slice) {
      extent = {size[0], std::min(size[1] - point[1], left / size[0]), 1};
    }
    visit(Box::at(point, extent));
    first += product(extent);
  }
}

// The distances in bytes between the rows and between the slices of an array.
struct Pitch {
  uint64_t row = 0;
  uint64_t slice = 0;

  static constexpr Pitch dense(const Vec3& size, uint64_t element_bytes) {
    return {size[0] * element_bytes, size[0] * size[1] * element_bytes};
  }
  constexpr uint64_t offset(const Vec3& point, uint64_t element_bytes) const {
    return point[2] * slice + point[1] * row + point[0] * element_bytes;
  }
};

// Copies extent[2] slices of extent[1] rows of extent[0] *bytes*. The two sides must not overlap.
void copy_rows(uint8_t* to, Pitch to_pitch, const uint8_t* from, Pitch from_pitch, const Vec3& extent);

}  // namespace bvpfs
