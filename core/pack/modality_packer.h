// Streams the voxels of one modality into leaves, at every level.
//
// A level holds one *slab* of slices. While the other threads encode the blocks of a full slab, one reads the
// next. Leaves enter the table in the order of their cells, so the output does not depend on timing. The slab
// is then halved into that of the next level, which is packed the same way whenever it fills.
#pragma once

#include "core/base/executor.h"
#include "core/pack/leaf_table.h"
#include "core/pack/plan.h"
#include "core/volume/volume_input.h"

namespace bvpfs {

struct PackedLevel {
  LevelPlan plan;
  std::vector<BlockId> leaves;  // one for each cell of each frame
};

struct PackedModality {
  VolumeInfo info;
  std::string semantic_type;
  uint32_t format = 0;  // its index in the manifest
  std::vector<PackedLevel> levels;
};

// What all the modalities of an asset are packed with.
struct Workshop {
  const PackOptions& options;
  LeafTable& leaves;
  Executor& executor;
  MemoryPool& memory;
  std::function<void(uint64_t bytes)> on_progress;
};

// Fills in the leaves and the value range of `modality`, which has everything else.
void pack_modality(VolumeInput& input, PackedModality& modality, const Workshop& workshop);

}  // namespace bvpfs
