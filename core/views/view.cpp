#include "core/views/view.h"

#include <fmt/core.h>

#include <cmath>

#include "core/views/view_parts.h"
#include "core/volume/world.h"

namespace bvpfs {
namespace {

std::string nothing(const VolumeInfo&) {
  return "";
}

}  // namespace

std::span<const ViewFormat> view_formats() {
  static const ViewFormat formats[] = {
      {"volume.raw", true, nothing, nothing, measured<nothing>},
      {"volume.json", false, nothing, volume_json, measured<volume_json>},
      kNrrdView,
      kMetaImageView,
      kNiftiView,
      kMincView,
      kMrcView,
      kNumpyView,
      kTiffView,
  };
  return formats;
}

std::string untyped_obstacle(const VolumeInfo& info) {
  if (info.format.type) return "";
  if (info.format.family != "mono") {
    return fmt::format("{} microblocks are not an array of numbers", info.format.family);
  }
  return fmt::format("the manifest gives no type for its {}-byte voxels; --type supplies it",
                     info.format.element_bytes);
}

std::string typed_obstacle(const VolumeInfo& info, uint64_t most) {
  if (!info.format.type) return untyped_obstacle(info);
  const Vec3& size = info.dimensions;
  if (std::max({size[0], size[1], size[2], info.frames}) <= most) return "";
  return fmt::format("the format has no room for an axis longer than {}", most);
}

std::string float_obstacle(const Geometry& geometry) {
  for (int axis = 0; axis < 3; ++axis) {
    const double spacing = geometry.spacing[axis];
    if (!(spacing > 1e-18 && spacing < 1e18 && std::abs(geometry.origin[axis]) < 1e18)) {
      return "the spacing or the origin is out of the range of the format's 32-bit numbers";
    }
  }
  return spans_volume(geometry) ? "" : "the directions of the axes do not span a volume";
}

std::string numbers_text(std::span<const double> numbers, std::string_view separator) {
  std::string text;
  for (const double number : numbers)
    text += fmt::format("{}{}", text.empty() ? "" : separator, number + 0.0);
  return text;
}

}  // namespace bvpfs
