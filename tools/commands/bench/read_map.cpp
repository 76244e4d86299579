#include "tools/commands/bench/read_map.h"

#include "core/base/bytes.h"

namespace bvpfs::bench {
namespace {

constexpr uint64_t kMaxCells = 48;  // along an axis

double voxels_in(const Box& box) {
  return static_cast<double>(product(box.size()));
}

class Mapper : public Requests {
 public:
  explicit Mapper(const Shape& shape) : shape_(shape) {
    for (int axis = 0; axis < 3; ++axis) {
      cell_[axis] = divide_up(shape.size[axis], kMaxCells);
      map.cells[axis] = divide_up(shape.size[axis], cell_[axis]);
    }
    map.coverage.resize(product(map.cells));
  }

  void range(uint64_t offset, uint64_t size) override {
    const uint64_t last = divide_up(std::min(offset + size, shape_.bytes()), shape_.voxel_bytes);
    for_each_box_of_range(shape_.size, offset / shape_.voxel_bytes, last,
                          [&](const Box& part) { box(part); });
  }

  void box(const Box& box) override {
    Vec3 at;
    for (at[2] = box.low[2] / cell_[2]; at[2] * cell_[2] < box.high[2]; ++at[2]) {
      for (at[1] = box.low[1] / cell_[1]; at[1] * cell_[1] < box.high[1]; ++at[1]) {
        for (at[0] = box.low[0] / cell_[0]; at[0] * cell_[0] < box.high[0]; ++at[0]) {
          const Box cell = Box::at({at[0] * cell_[0], at[1] * cell_[1], at[2] * cell_[2]}, cell_);
          map.coverage[linear_index(at, map.cells)] +=
              voxels_in(cell.intersect(box)) / voxels_in(cell.intersect({{}, shape_.size}));
        }
      }
    }
  }

  void samples(std::span<const Vec3> corners, uint64_t edge) override {
    for (const Vec3& corner : corners) box(Box::at(corner, {edge, edge, edge}));
  }

  ReadMap map;

 private:
  const Shape shape_;
  Vec3 cell_{};  // in voxels
};

}  // namespace

std::vector<double> ReadMap::projected(int across, int down) const {
  std::vector<double> sums(cells[across] * cells[down]);
  for (uint64_t index = 0; index < coverage.size(); ++index) {
    const Vec3 cell = point_at(index, cells);
    sums[cell[down] * cells[across] + cell[across]] += coverage[index];
  }
  return sums;
}

ReadMap map_reads(const Shape& shape, const Walk& walk) {
  Mapper mapper(shape);
  walk.take(0, walk.steps, mapper);
  return std::move(mapper.map);
}

}  // namespace bvpfs::bench
