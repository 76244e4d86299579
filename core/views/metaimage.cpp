// volume.mhd: a detached MetaImage header.
#include <fmt/format.h>

#include "core/views/file_layouts.h"
#include "core/views/view_parts.h"

namespace bvpfs {
namespace {

std::string obstacle(const VolumeInfo& info) {
  return typed_obstacle(info, INT32_MAX);
}

std::string header(const VolumeInfo& info) {
  const Geometry& geometry = info.geometry;
  const bool animated = info.frames > 1;
  std::vector<uint64_t> sizes(info.dimensions.begin(), info.dimensions.end());
  std::vector<double> spacing(geometry.spacing.begin(), geometry.spacing.end());
  std::vector<double> origin(geometry.origin.begin(), geometry.origin.end());
  std::vector<double> matrix;
  for (const Real3& direction : geometry.direction) {
    matrix.insert(matrix.end(), direction.begin(), direction.end());
    if (animated) matrix.push_back(0);
  }
  if (animated) {
    sizes.push_back(info.frames);
    spacing.push_back(info.frame_seconds.value_or(1));
    origin.push_back(0);
    matrix.insert(matrix.end(), {0, 0, 0, 1});
  }

  const VoxelType type = *info.format.type;
  std::string text = fmt::format(
      "ObjectType = Image\nNDims = {}\nBinaryData = True\nBinaryDataByteOrderMSB = False\n"
      "CompressedData = False\nTransformMatrix = {}\nOffset = {}\nElementSpacing = {}\nDimSize = {}\n",
      sizes.size(), numbers_text(matrix, " "), numbers_text(origin, " "), numbers_text(spacing, " "),
      fmt::join(sizes, " "));
  if (type.components > 1) text += fmt::format("ElementNumberOfChannels = {}\n", type.components);
  if (info.scale) {
    text += fmt::format("ElementToIntensityFunctionSlope = {}\nElementToIntensityFunctionOffset = {}\n",
                        info.scale->slope, info.scale->intercept);
  }
  // Readers stop at ElementDataFile.
  return text + fmt::format("ElementType = {}\nElementDataFile = volume.raw\n",
                            kMetaImageTypes[static_cast<size_t>(type.scalar)]);
}

}  // namespace

constinit const ViewFormat kMetaImageView{"volume.mhd", false, obstacle, header, measured<header>};

}  // namespace bvpfs
