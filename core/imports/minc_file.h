// MINC 1 and 2 are the same variables in two containers, netCDF and HDF5. libminc is not used: it converts
// MINC 1 through a whole temporary copy, gives zeros for a truncated file, and would slow the start of every
// command.
#pragma once

#include <map>

#include "core/imports/stored_volume.h"

namespace bvpfs {

constexpr uint64_t kMaxMincValues = 1 << 24;  // in a variable other than the image

struct MincVariable {
  std::vector<std::string> dimensions;  // slowest first
  std::vector<uint64_t> shape;
  std::map<std::string, std::string> texts;  // attributes
  std::map<std::string, std::vector<double>> numbers;
  std::vector<double> values;  // of image-min and image-max only

  std::string text(const std::string& name) const;  // "" if absent
  double number(const std::string& name, double otherwise) const;
};

struct MincFile {
  std::map<std::string, MincVariable>
      variables;  // "image", "image-min", "image-max", and the image's dimensions
  Scalar scalar = Scalar::uint8;
  bool big_endian = false;
  Source voxels;
  bool holds_labels = false;
  bool enumerated = false;  // its values are those of `labels`, and are never scaled
  std::vector<Label> labels;
};

// Requires an "image" with as many dimensions as sizes.
StoredVolume volume_of(MincFile file, const std::string& path);

// The product of `shape`. Throws if it is over `most`.
uint64_t count_of(std::span<const uint64_t> shape, uint64_t most);
// Requires whole scalars.
std::vector<double> as_doubles(Bytes data, Scalar scalar, bool big_endian);

}  // namespace bvpfs
