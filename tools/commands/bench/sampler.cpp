#include "tools/commands/bench/sampler.h"

#include "tools/commands/bench/target.h"

namespace bvpfs::bench {
namespace {

constexpr size_t kMaxHeld = 128;  // beyond this, a search among them is slower than the Reader

// A coordinate below `low` wraps around to a huge one.
bool is_inside(const Vec3& point, const Vec3& low, const Vec3& size) {
  return point[0] - low[0] < size[0] && point[1] - low[1] < size[1] && point[2] - low[2] < size[2];
}

}  // namespace

void Sampler::operator()(std::span<const Vec3> corners, uint64_t edge, uint8_t* out) {
  const uint64_t voxel_bytes = volume_.element_bytes();
  const Vec3 cube{edge, edge, edge};
  const Pitch cube_pitch = Pitch::dense(cube, voxel_bytes);
  const uint64_t cube_bytes = product(cube) * voxel_bytes;

  for (auto corner = corners.begin(); corner != corners.end();) {
    // The samples that lie wholly in one chunk. Copies of its fields stay in registers across the stores.
    const ChunkView& chunk = chunk_at(*corner);
    const uint8_t* const data = chunk.data;
    const Pitch pitch = chunk.pitch;
    const Vec3 low = chunk.box.low;
    Vec3 room = data != nullptr ? chunk.box.size() : Vec3{};
    for (uint64_t& length : room) length -= std::min(length, edge - 1);

    const auto first = corner;
    for (; corner != corners.end() && is_inside(*corner, low, room); ++corner, out += cube_bytes) {
      const uint8_t* const from = data + pitch.offset(*corner - low, voxel_bytes);
      if (edge == 1) {
        copy_voxels(out, from, voxel_bytes);
      } else {
        copy_rows(out, cube_pitch, from, pitch, {cube_pitch.row, edge, edge});
      }
    }
    if (corner == first) {
      copy_across_chunks(Box::at(*corner++, cube), out, cube_pitch);
      out += cube_bytes;
    }
  }
  std::erase_if(held_, [](const Held& held) { return !held.is_on_this_line; });
  for (Held& held : held_) held.is_on_this_line = false;
  current_ = 0;
}

const ChunkView& Sampler::chunk_at(const Vec3& point) {
  for (size_t distance = 0; distance < held_.size(); ++distance) {
    for (const size_t index : {current_ + distance, current_ - distance - 1}) {
      if (index >= held_.size()) continue;
      Held& held = held_[index];
      if (!is_inside(point, held.chunk.box.low, held.chunk.box.size())) continue;
      current_ = index;
      held.is_on_this_line = true;
      return held.chunk;
    }
  }
  uint64_t bytes = 0;
  for (const Held& held : held_) bytes += product(held.chunk.box.size()) * volume_.element_bytes();
  if (bytes > max_held_bytes_ || held_.size() >= kMaxHeld) held_.clear();
  current_ = std::min(current_ + 1, held_.size());
  return held_.insert(held_.begin() + static_cast<ptrdiff_t>(current_), {reader_.view(volume_, point)})
      ->chunk;
}

// Copies the corner of `box` that one chunk has, and then the three boxes that remain.
void Sampler::copy_across_chunks(const Box& box, uint8_t* out, Pitch out_pitch) {
  const uint64_t voxel_bytes = volume_.element_bytes();
  const ChunkView& chunk = chunk_at(box.low);
  const Vec3 size = chunk.box.intersect(box).size();
  const Vec3 extent{size[0] * voxel_bytes, size[1], size[2]};
  if (chunk.data != nullptr) {
    copy_rows(out, out_pitch, chunk.data + chunk.pitch.offset(box.low - chunk.box.low, voxel_bytes),
              chunk.pitch, extent);
  } else {
    for (uint64_t row = 0; row < size[1] * size[2]; ++row) {
      std::memset(out + out_pitch.offset({0, row % size[1], row / size[1]}, 0), 0, extent[0]);
    }
  }

  Box rest = box;
  for (int axis = 0; axis < 3; ++axis) {
    Box beyond = rest;
    beyond.low[axis] = rest.high[axis] = box.low[axis] + size[axis];
    if (!beyond.empty())
      copy_across_chunks(beyond, out + out_pitch.offset(beyond.low - box.low, voxel_bytes), out_pitch);
  }
}

}  // namespace bvpfs::bench
