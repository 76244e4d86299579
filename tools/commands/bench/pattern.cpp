#include "tools/commands/bench/pattern.h"

#include <random>

#include "core/base/bytes.h"
#include "core/base/error.h"

namespace bvpfs::bench {
namespace {

constexpr uint64_t kScanBytes = kMiB;
constexpr uint64_t kRandomReads = 2000;
constexpr uint64_t kRandomBytes = 4 * kKiB;
constexpr uint64_t kLargestBox = 64 * kMiB;
constexpr uint64_t kLargestTracedRead = 64 * kMiB;

Walk plan_scan(const Course& course) {
  const uint64_t bytes = course.shape.bytes();
  return {divide_up(bytes, kScanBytes), kScanBytes,
          [bytes](uint64_t first, uint64_t last, Requests& requests) {
            for (uint64_t offset = first * kScanBytes; offset < last * kScanBytes; offset += kScanBytes) {
              requests.range(offset, std::min(kScanBytes, bytes - offset));
            }
          }};
}

// A step is a row. A thread asks for as many of its rows at once as its buffer holds.
Walk plan_box(const Shape& shape, const Box& box) {
  const Vec3 size = box.size();
  const uint64_t row_bytes = size[0] * shape.voxel_bytes;
  const uint64_t rows = size[1] * size[2];
  const uint64_t batch = std::clamp<uint64_t>(kLargestBox / row_bytes, 1, rows);
  return {rows, batch * row_bytes, [=](uint64_t first, uint64_t last, Requests& requests) {
            for (uint64_t row = first; row < last; row += batch) {
              for_each_box_of_range(
                  size, row * size[0], std::min(row + batch, last) * size[0],
                  [&](const Box& part) { requests.box(Box::at(box.low + part.low, part.size())); });
            }
          }};
}

template <int normal>
Walk plan_slice(const Course& course) {
  Box slice{{}, course.shape.size};
  slice.low[normal] = course.centre[normal];
  slice.high[normal] = course.centre[normal] + 1;
  return plan_box(course.shape, slice);
}

Walk plan_region(const Course& course) {
  return plan_box(course.shape, course.region());
}

Walk plan_random(const Course& course) {
  const uint64_t size = std::min(kRandomBytes, course.shape.bytes());
  std::mt19937_64 random(course.seed);  // its output is the same everywhere; that of a distribution is not
  std::vector<uint64_t> offsets(kRandomReads);
  for (uint64_t& offset : offsets) offset = random() % (course.shape.bytes() / size) * size;
  return {kRandomReads, size, [offsets, size](uint64_t first, uint64_t last, Requests& requests) {
            for (uint64_t step = first; step < last; ++step) requests.range(offsets[step], size);
          }};
}

Walk plan_replay(const Course& course) {
  // A traced view has a header that the raw bytes lack, so its last reads may start a little past their end.
  const uint64_t last_start = course.shape.bytes() + kMiB;
  uint64_t largest = 0;
  for (const TracedRead& read : course.trace) {
    if (read.offset > last_start) {
      fail(Cause::invalid, "the trace reads at byte {} of {}, so it is of a larger volume", read.offset,
           course.shape.bytes());
    }
    if (read.size > kLargestTracedRead) {
      fail(Cause::invalid, "the trace has a read of {} bytes; the limit is {}", read.size,
           kLargestTracedRead);
    }
    largest = std::max(largest, read.size);
  }
  return {course.trace.size(), largest,
          [trace = course.trace](uint64_t first, uint64_t last, Requests& requests) {
            for (uint64_t step = first; step < last; ++step)
              requests.range(trace[step].offset, trace[step].size);
          }};
}

template <uint64_t sample_edge>
Walk plan_rays_of(const Course& course) {
  return plan_rays(course, sample_edge);
}

// The oriented patterns cost a plain file a system call or more a voxel, 84 times over, so their regions are
// small unless the user asks for more.
constexpr Pattern kPatterns[] = {
    {"scan", "The whole file, in reads of 1 MiB.", plan_scan},
    {"slice-xy", "The xy slice through the centre, in one read.", plan_slice<2>},
    {"slice-xz", "The xz slice through the centre, one read a row.", plan_slice<1>},
    {"slice-yz", "The yz slice through the centre, one read a voxel.", plan_slice<0>},
    {"region", "A cube around the centre, one read a row.", plan_region, 256},
    {"random", "2000 reads of 4 KiB at random multiples of 4 KiB.", plan_random},
    {"slicer", "An oblique plane that sweeps through a cube.", plan_slicer, 32, true},
    {"ray-nearest", "Rays through a turned cube, one voxel a sample.", plan_rays_of<1>, 32, true},
    {"ray-trilinear", "Rays through a turned cube, 2x2x2 voxels a sample.", plan_rays_of<2>, 24, true},
    {"ray-volume", "Rays through a turned cube, 4x4x4 voxels a sample.", plan_rays_of<4>, 16, true},
    {"replay", "The reads of a trace, in their order.", plan_replay},
};

}  // namespace

Box Course::region() const {
  Box box;
  for (int axis = 0; axis < 3; ++axis) {
    box.low[axis] = centre[axis] - std::min(centre[axis], edge / 2);
    box.high[axis] = std::min(shape.size[axis], centre[axis] + (edge - edge / 2));
  }
  return box;
}

std::span<const Pattern> patterns() {
  return kPatterns;
}

}  // namespace bvpfs::bench
