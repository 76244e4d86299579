// Single voxels and small cubes from a Reader, as a renderer would take them.
#pragma once

#include <vector>

#include "core/engine/reader.h"

namespace bvpfs::bench {

// Neighbouring lines of samples pass through much the same chunks, so it holds those of the last line and
// asks the Reader only for the others. Not thread-safe.
class Sampler {
 public:
  // It lets go of its chunks whenever they come to more than `max_held_bytes`.
  Sampler(Reader& reader, const Volume& volume, uint64_t max_held_bytes)
      : reader_(reader), volume_(volume), max_held_bytes_(max_held_bytes) {}

  // A Target::Gather.
  void operator()(std::span<const Vec3> corners, uint64_t edge, uint8_t* out);

 private:
  struct Held {
    ChunkView chunk;
    bool is_on_this_line = true;
  };

  const ChunkView& chunk_at(const Vec3& point);  // valid until the next call
  void copy_across_chunks(const Box& box, uint8_t* out, Pitch out_pitch);

  Reader& reader_;
  const Volume& volume_;
  const uint64_t max_held_bytes_;
  std::vector<Held> held_;  // in the order in which a line meets them
  size_t current_ = 0;
};

}  // namespace bvpfs::bench
