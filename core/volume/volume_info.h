// Everything about a volume but its voxels: what imports produce, manifests store and headers describe.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/volume/geometry.h"
#include "core/volume/voxel_type.h"

namespace bvpfs {

struct Label {
  int64_t value = 0;
  std::string name;
  std::optional<std::array<uint8_t, 3>> colour;  // red, green, blue

  bool operator==(const Label&) const = default;
};

// The real value of a voxel is stored * slope + intercept.
struct ValueScale {
  double slope = 1;
  double intercept = 0;

  bool operator==(const ValueScale&) const = default;
};

// All strings are untrusted text.
struct VolumeInfo {
  std::string name;  // of the modality; may be empty
  std::string description;
  Vec3 dimensions{};  // of one frame, in voxels; whole elements
  uint64_t frames = 1;
  std::optional<double> frame_seconds;
  Format format;
  Geometry geometry;
  std::optional<ValueScale> scale;
  std::optional<std::array<double, 2>> value_range;  // least and greatest finite stored value, if known
  bool holds_labels = false;
  std::vector<Label> labels;  // sorted by value; may be empty even if holds_labels

  // The size of one frame, in elements.
  Vec3 elements() const {
    const Vec3& voxels = format.element_voxels;
    return {dimensions[0] / voxels[0], dimensions[1] / voxels[1], dimensions[2] / voxels[2]};
  }
  uint64_t frame_bytes() const { return product(elements()) * format.element_bytes; }
  uint64_t bytes() const { return frame_bytes() * frames; }
};

}  // namespace bvpfs
