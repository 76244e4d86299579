// The files that show a volume to other tools. Thread-safe.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/volume/volume_info.h"

namespace bvpfs {

struct ViewFormat {
  std::string_view file_name;  // "volume.nii"
  bool voxels_follow;          // the file is the header and then volume.raw; otherwise the header alone

  // Why this format cannot describe the volume exactly, or "" if it can. Cheap.
  std::string (*obstacle)(const VolumeInfo& info);
  // Requires that there is no obstacle. Deterministic, and reads no voxels.
  std::string (*header)(const VolumeInfo& info);
  // header(info).size(), cheaply: listing a folder needs it for every view.
  uint64_t (*header_size)(const VolumeInfo& info);
};

// Every file of a level's folder, volume.raw (an empty header) and volume.json included.
std::span<const ViewFormat> view_formats();

// The text of volume.json, which `bvpfs info --json` also prints for each level.
std::string volume_json(const VolumeInfo& info);

// The text of labels.tsv, which import_labels() reads back.
std::string labels_tsv(const std::vector<Label>& labels);
constexpr std::string_view kLabelsHeading = "value\tname\tcolour\n";  // how labels_tsv() starts

}  // namespace bvpfs
