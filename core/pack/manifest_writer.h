#pragma once

#include "core/pack/modality_packer.h"
#include "core/sources/bvp/asset.h"

namespace bvpfs {

// The text of manifest.json. Leaves keep their numbers. After them comes a root for each level of each frame
// of each modality, in which every cell has a placement, because bvp2raw does not clear holes.
std::string write_manifest(const AssetNotes& notes, const std::vector<Format>& formats,
                           const std::vector<PackedModality>& modalities, const LeafTable& leaves);

}  // namespace bvpfs
