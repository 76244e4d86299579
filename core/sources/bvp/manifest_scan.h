// One pass over a manifest's JSON. Blocks, of which there may be millions, go straight into their table;
// only the few other sections become a tree.
#pragma once

#include <exception>
#include <nlohmann/json.hpp>

#include "core/sources/bvp/manifest.h"

namespace bvpfs {

struct ScannedManifest {
  nlohmann::json sections = nlohmann::json::object();  // asset, meta, formats and modalities
  BlockTable table;
  // The first block with an unknown encoding, unreachable data or a base and no data. An unknown required
  // extension, which may be declared further on, would be the better explanation.
  std::exception_ptr block_error;
};

ScannedManifest scan_manifest(Bytes json, Store& store);

// JSON has one kind of number, so 4.0 is as good as 4.
std::optional<uint64_t> as_whole_number(double number);

}  // namespace bvpfs
