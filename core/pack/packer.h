// Writes volumes as one asset. The bytes depend on the inputs and options alone, not on the number of
// threads.
#pragma once

#include <functional>

#include "core/base/input_files.h"
#include "core/pack/archive_writer.h"
#include "core/pack/plan.h"
#include "core/sources/bvp/asset.h"
#include "core/volume/volume_input.h"

namespace bvpfs {

// One modality.
struct PackInput {
  std::string source;  // for messages
  std::unique_ptr<VolumeInput> voxels;
  VolumeInfo info;  // that of the voxels, with any name, spacing or labels that the user gave
  std::string semantic_type;
};

struct PackJob {
  std::vector<PackInput> inputs;
  InputFiles files;  // nothing is published if one of these has changed
  AssetNotes notes;
  Container container = nullptr;
  PackOptions options;
  std::function<void(uint64_t bytes)> on_progress = [](uint64_t) {};  // with each amount of input packed
};

// Creates, fills and publishes `output`. Returns the size of all its members.
uint64_t pack(const PackJob& job, StagedOutput& output);

}  // namespace bvpfs
