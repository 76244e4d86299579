// Reading the volume files of other tools.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/input_files.h"
#include "core/volume/volume_input.h"

namespace bvpfs {

// What the user said about an input.
struct ImportOptions {
  // For raw input. Size and type default to what the file's name says.
  std::optional<Vec3> dimensions;
  std::optional<VoxelType> type;
  std::optional<uint64_t> frames;
  uint64_t offset = 0;
  bool big_endian = false;

  std::optional<Real3> spacing;  // replaces that of any input
};

// Opens `path`, or standard input for "-", telling its format by content where it can. Throws, with the
// reason, if values or geometry could not be kept exactly. Adds every file that it reads, or will read, to
// `inputs`.
std::unique_ptr<VolumeInput> import_volume(const std::string& path, const ImportOptions& options,
                                           InputFiles& inputs);

// A label dictionary as atlases ship them, sorted by value.
std::vector<Label> import_labels(const std::string& path, InputFiles& inputs);

}  // namespace bvpfs
