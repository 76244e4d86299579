#include "core/formats/view.h"

#include <fmt/core.h>

#include "core/formats/view_parts.h"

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

std::string numbers_text(std::span<const double> numbers, std::string_view separator) {
  std::string text;
  for (const double number : numbers)
    text += fmt::format("{}{}", text.empty() ? "" : separator, number + 0.0);
  return text;
}

}  // namespace bvpfs
