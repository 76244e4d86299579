// Where in a volume the reads of a walk fall.
#pragma once

#include <vector>

#include "tools/commands/bench/pattern.h"

namespace bvpfs::bench {

struct ReadMap {
  Vec3 cells{};                  // along each axis
  std::vector<double> coverage;  // of each cell, x fastest: how often its average voxel was read

  // The sums along the axis that is neither `across` nor `down`, with `across` fastest.
  std::vector<double> projected(int across, int down) const;
};

// Reads nothing.
ReadMap map_reads(const Shape& shape, const Walk& walk);

}  // namespace bvpfs::bench
