// volume.mrc: MRC2014.
#include <algorithm>
#include <cstring>

#include "core/views/file_layouts.h"
#include "core/views/view_parts.h"
#include "core/volume/world.h"

namespace bvpfs {
namespace {

// Of the modes on which all readers agree.
std::optional<int32_t> mode_of(VoxelType type) {
  for (const auto& [mode, known] : std::span(kMrcModes).first(3)) {
    if (known == type) return mode;
  }
  return std::nullopt;
}

std::string obstacle(const VolumeInfo& info) {
  if (std::string reason = typed_obstacle(info, INT32_MAX); !reason.empty()) return reason;
  if (!mode_of(*info.format.type)) {
    return info.format.element_bytes == 1 ? "MRC readers disagree on the sign of 8-bit voxels"
                                          : "MRC holds only int16, uint16 and float32 scalars";
  }
  if (info.dimensions[2] * info.frames > INT32_MAX) return "MRC has no room for so many slices";
  return float_obstacle(scaled(info.geometry, kAngstromsInMillimetre));
}

// Which axis of the world each of the volume's runs along. MRC cannot turn or mirror a volume otherwise, so
// any other is shown in a world of its own axes.
std::array<int, 3> world_axes(const Geometry& geometry) {
  std::array<int, 3> axes{};
  for (int axis = 0; axis < 3; ++axis) {
    const Real3& direction = geometry.direction[axis];
    axes[axis] = static_cast<int>(std::find(direction.begin(), direction.end(), 1.0) - direction.begin());
    if (axes[axis] == 3) return {0, 1, 2};
  }
  return axes;
}

std::string header(const VolumeInfo& info) {
  const Geometry geometry = scaled(info.geometry, kAngstromsInMillimetre);
  // The statistics are the values that stand for "unknown".
  MrcHeader header{.mode = *mode_of(*info.format.type),
                   .angles = {90, 90, 90},
                   .least = 0,
                   .greatest = -1,
                   .mean = -2,
                   .space_group = info.frames > 1 ? kMrcVolumeStack : 1,
                   .extension_bytes = kPageBytes - sizeof(MrcHeader),
                   .extension_type = {'M', 'R', 'C', 'O'},
                   .version = 20140,
                   .signature = kMrcSignature,
                   .machine = {0x44, 0x44, 0, 0},
                   .deviation = -1};
  // A stack counts the slices of one frame in samples[2], so its axes must stay in place.
  const std::array<int, 3> worlds = world_axes(info.frames > 1 ? Geometry{} : geometry);
  for (int axis = 0; axis < 3; ++axis) {
    const int world = worlds[axis];
    header.world_axis[axis] = world + 1;
    header.size[axis] = header.samples[world] = static_cast<int32_t>(info.dimensions[axis]);
    if (!geometry.spacing_known) continue;
    header.cell[world] = static_cast<float>(geometry.spacing[axis] * header.size[axis]);
    header.origin[world] = static_cast<float>(origin_along_axes(geometry)[axis]);
  }
  header.size[2] *= static_cast<int32_t>(info.frames);

  std::string prefix(kPageBytes, '\0');
  std::memcpy(prefix.data(), &header, sizeof header);
  return prefix;
}

}  // namespace

constinit const ViewFormat kMrcView{"volume.mrc", true, obstacle, header,
                                    [](const VolumeInfo&) { return kPageBytes; }};

}  // namespace bvpfs
