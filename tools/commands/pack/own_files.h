// Keeps `bvpfs pack` from writing over a part of an asset that it reads.
#pragma once

#include "core/pack/staged_output.h"
#include "core/volume/store.h"

namespace bvpfs {

// Throws if `output` would replace the manifest of the asset at `source`, or a local file that this names,
// unless it replaces the asset as a whole. `store` is that of the opened asset.
void check_spares_asset(const StagedOutput& output, const std::string& source, Store& store);

}  // namespace bvpfs
