// What a manifest says, whichever writer's dialect it is in. Nothing here has been checked against the rest.
#pragma once

#include <unordered_map>
#include <vector>

#include "core/sources/bvp/asset.h"
#include "core/sources/bvp/limits.h"

namespace bvpfs {

// The blocks, with sizes and positions still in voxels. Kept in parallel arrays so that the graph can take
// them over without a copy.
struct BlockTable {
  struct Coarser {
    BlockId block = kNone;
    Vec3 factor{2, 2, 2};
  };

  std::vector<Block> blocks;
  std::vector<uint32_t> formats;                   // of each block: an index, or kNone
  std::vector<std::vector<Placement>> placements;  // by Block::index
  size_t placement_count = 0;
  std::unordered_map<BlockId, Coarser> coarser;
  std::unordered_map<BlockId, BlockId> next_frame;

  // Throws past the limits.
  BlockId add(Block block, uint32_t format, std::vector<Placement> its_placements = {});
};

struct ManifestModality {
  BlockId root = 0;
  std::string semantic_type;
  VolumeInfo info;                   // but for dimensions, frames and format, which come from the blocks
  std::optional<Real3> volume_size;  // millimetres
};

struct Manifest {
  AssetNotes notes;
  std::vector<Format> formats;
  std::vector<ManifestModality> modalities;
  BlockTable table;
};

// Resolves data URLs through `store`. Throws an error that names the place in the JSON.
Manifest parse_manifest(Bytes json, Store& store);

}  // namespace bvpfs
