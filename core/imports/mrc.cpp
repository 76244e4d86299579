// MRC and CCP4 maps.
#include <cmath>
#include <numbers>

#include "core/base/error.h"
#include "core/imports/encodings.h"
#include "core/imports/importers.h"
#include "core/views/file_layouts.h"
#include "core/volume/world.h"

namespace bvpfs {
namespace {

// The unit vectors of the cell's edges, by the convention of crystallography.
std::array<Real3, 3> cell_edges(const MrcHeader& header) {
  Real3 cosines{};
  for (int index = 0; index < 3; ++index) {
    const double degrees = header.angles[index];
    if (degrees != 90 && degrees != 0) cosines[index] = std::cos(degrees * std::numbers::pi / 180);
  }
  const auto [alpha, beta, gamma] = cosines;
  const double sine = std::sqrt(1 - gamma * gamma);
  const double lean = (alpha - beta * gamma) / sine;
  return {{{1, 0, 0}, {gamma, sine, 0}, {beta, lean, std::sqrt(1 - beta * beta - lean * lean)}}};
}

Geometry read_geometry(const MrcHeader& header) {
  const std::array<Real3, 3> edges = cell_edges(header);
  Geometry geometry{.spacing_known = header.cell[0] != 0 && header.samples[0] > 0};
  // Programs that use `origin` ignore `start`.
  const bool has_origin = header.origin[0] != 0 || header.origin[1] != 0 || header.origin[2] != 0;
  for (int axis = 0; axis < 3; ++axis) {
    const int32_t stated = header.world_axis[axis];
    if (stated < 1 || stated > 3) fail(Cause::invalid, "mapc, mapr and maps are not an order of 1, 2 and 3");
    // A single image has no depth.
    const int sized = header.cell[stated - 1] != 0 && header.samples[stated - 1] > 0 ? stated - 1 : 0;
    if (geometry.spacing_known) geometry.spacing[axis] = double{header.cell[sized]} / header.samples[sized];
    geometry.direction[axis] = edges[stated - 1];
    for (int world = 0; world < 3; ++world)
      geometry.origin[world] += header.start[axis] * geometry.step(axis)[world];
  }
  if (has_origin) std::copy_n(header.origin, 3, geometry.origin.begin());
  return geometry.spacing_known ? scaled(geometry, 1 / kAngstromsInMillimetre) : geometry;
}

VoxelType type_of(const MrcHeader& header, const ImportOptions& options) {
  if (header.mode == kMrcByteMode) {
    if (options.type && options.type->bytes() == 1) return *options.type;
    constexpr int32_t kImod = 1146047817;
    const bool imod_unsigned = header.imod_stamp == kImod && (header.imod_flags & 1) == 0;
    if (imod_unsigned) return {Scalar::uint8};
  }
  for (const auto& [mode, type] : kMrcModes) {
    if (mode == header.mode) return type;
  }
  fail(Cause::invalid, "voxels of the MRC mode {} cannot be kept", header.mode);
}

}  // namespace

bool is_mrc(std::string_view start) {
  return start.size() >= sizeof(MrcHeader) &&
         load<MrcHeader>(bytes_of(start).data()).signature == kMrcSignature;
}

StoredVolume import_mrc(const std::string& path, const ImportOptions& options) {
  StoredVolume volume{.data = unpacked_source(path)};
  uint8_t bytes[sizeof(MrcHeader)];
  volume.data->read_exactly(bytes);
  // The machine stamp is often wrong, while this number is always small.
  const bool big_endian = load<uint32_t>(bytes + offsetof(MrcHeader, world_axis)) > UINT16_MAX;
  for (size_t at = 0; big_endian && at < offsetof(MrcHeader, labels); at += 4)
    std::reverse(bytes + at, bytes + at + 4);
  const auto header = load<MrcHeader>(bytes);

  Vec3 size{};
  for (int axis = 0; axis < 3; ++axis) size[axis] = std::max(header.size[axis], 0);
  const bool stack = header.space_group >= kMrcVolumeStack && header.samples[2] > 0;
  const uint64_t depth = stack ? header.samples[2] : size[2];
  if (stack && size[2] % depth != 0)
    fail(Cause::invalid, "{} slices are not whole volumes of {}", size[2], depth);
  const VoxelType type = type_of(header, options);
  set_axes(volume, type.scalar,
           {{Axis::component, type.components},
            {Axis::x, size[0]},
            {Axis::y, size[1]},
            {Axis::z, depth},
            {Axis::time, stack ? size[2] / depth : 1}});
  volume.info.geometry = read_geometry(header);

  volume.data->skip(static_cast<uint32_t>(header.extension_bytes));
  if (header.mode == kMrcHalfMode) {
    volume.data = widened_halves(std::move(volume.data), big_endian, volume.info.bytes());
  } else {
    volume.big_endian = big_endian;
  }
  return volume;
}

}  // namespace bvpfs
