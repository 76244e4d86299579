// An opened BVP asset: its modalities, and their volumes. Immutable and so thread-safe.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/sources/bvp/bvp_source.h"
#include "core/volume/store.h"
#include "core/volume/volume.h"

namespace bvpfs {

// What the manifest's "asset" object says, as (key, text): name, author, copyright and so on.
using AssetNotes = std::vector<std::pair<std::string, std::string>>;

struct Modality {
  std::string folder_name;     // a visible path component, unique in the asset
  std::string semantic_type;   // may be empty
  std::vector<Volume> levels;  // full resolution first; never empty

  const VolumeInfo& info() const { return levels[0].info(); }
};

// The type of voxels whose manifest gives only their size, or another reading of those that have one.
struct TypeOverride {
  std::string modality;  // name or index; empty means the only one, or each untyped one whose size fits
  VoxelType type;
};

struct Asset {
  std::shared_ptr<Store> store;
  std::shared_ptr<const BvpSource> source;
  uint64_t manifest_bytes = 0;
  AssetNotes notes;
  std::vector<Modality> modalities;  // never empty

  // Reads and checks the whole manifest, and no block data.
  static Asset open(std::shared_ptr<Store> store, const std::vector<TypeOverride>& types = {});

  // By name, folder name or index. Throws an error that lists the choices.
  const Modality& modality(std::string_view name_or_index) const;
};

}  // namespace bvpfs
