// MRC2014: volume.mrc, and the import of MRC and CCP4 maps. Lengths are in ångströms.
#include <cmath>
#include <numbers>

#include "core/base/error.h"
#include "core/imports/encodings.h"
#include "core/imports/importers.h"
#include "core/views/view_parts.h"
#include "core/volume/world.h"

namespace bvpfs {
namespace {

// `size` and `start` are in the order of the file's axes; `samples`, `cell` and `origin` in that of the
// world's.
struct Header {
  int32_t size[3];
  int32_t mode;
  int32_t start[3];
  int32_t samples[3];
  float cell[3];
  float angles[3];
  int32_t world_axis[3];  // from 1
  float least, greatest, mean;
  int32_t space_group;
  int32_t extension_bytes;
  int32_t unused1[2];
  std::array<char, 4> extension_type;
  int32_t version;
  int32_t unused2[10];
  int32_t imod_stamp;
  int32_t imod_flags;
  int32_t unused3[9];
  float origin[3];
  std::array<char, 4> signature;
  std::array<uint8_t, 4> machine;
  float deviation;
  int32_t label_count;
  char labels[10][80];
};
static_assert(sizeof(Header) == 1024 && offsetof(Header, imod_stamp) == 152 &&
              offsetof(Header, origin) == 196);

constexpr double kAngstromsInMillimetre = 1e7;
constexpr std::array<char, 4> kSignature{'M', 'A', 'P', ' '};
constexpr int32_t kVolumeStack = 401;  // the first of the space groups that mean one
constexpr int32_t kByteMode = 0;
constexpr int32_t kHalfMode = 12;
constexpr std::pair<int32_t, VoxelType> kModes[] = {
    {1, {Scalar::int16}},        {2, {Scalar::float32}},         {6, {Scalar::uint16}},
    {kByteMode, {Scalar::int8}}, {kHalfMode, {Scalar::float32}}, {16, {Scalar::uint8, 3}}};

// Of the modes on which all readers agree.
std::optional<int32_t> mode_of(VoxelType type) {
  for (const auto& [mode, known] : std::span(kModes).first(3)) {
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
  Header header{.mode = *mode_of(*info.format.type),
                .angles = {90, 90, 90},
                .least = 0,
                .greatest = -1,
                .mean = -2,
                .space_group = info.frames > 1 ? kVolumeStack : 1,
                .extension_bytes = kPageBytes - sizeof(Header),
                .extension_type = {'M', 'R', 'C', 'O'},
                .version = 20140,
                .signature = kSignature,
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

// The unit vectors of the cell's edges, by the convention of crystallography.
std::array<Real3, 3> cell_edges(const Header& header) {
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

Geometry read_geometry(const Header& header) {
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

VoxelType type_of(const Header& header, const ImportOptions& options) {
  if (header.mode == kByteMode) {
    if (options.type && options.type->bytes() == 1) return *options.type;
    constexpr int32_t kImod = 1146047817;
    const bool imod_unsigned = header.imod_stamp == kImod && (header.imod_flags & 1) == 0;
    if (imod_unsigned) return {Scalar::uint8};
  }
  for (const auto& [mode, type] : kModes) {
    if (mode == header.mode) return type;
  }
  fail(Cause::invalid, "voxels of the MRC mode {} cannot be kept", header.mode);
}

}  // namespace

constinit const ViewFormat kMrcView{"volume.mrc", true, obstacle, header,
                                    [](const VolumeInfo&) { return kPageBytes; }};

bool is_mrc(std::string_view start) {
  return start.size() >= sizeof(Header) && load<Header>(bytes_of(start).data()).signature == kSignature;
}

StoredVolume import_mrc(const std::string& path, const ImportOptions& options) {
  StoredVolume volume{.data = unpacked_source(path)};
  uint8_t bytes[sizeof(Header)];
  volume.data->read_exactly(bytes);
  // The machine stamp is often wrong, while this number is always small.
  const bool big_endian = load<uint32_t>(bytes + offsetof(Header, world_axis)) > UINT16_MAX;
  for (size_t at = 0; big_endian && at < offsetof(Header, labels); at += 4)
    std::reverse(bytes + at, bytes + at + 4);
  const auto header = load<Header>(bytes);

  Vec3 size{};
  for (int axis = 0; axis < 3; ++axis) size[axis] = std::max(header.size[axis], 0);
  const bool stack = header.space_group >= kVolumeStack && header.samples[2] > 0;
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
  if (header.mode == kHalfMode) {
    volume.data = widened_halves(std::move(volume.data), big_endian, volume.info.bytes());
  } else {
    volume.big_endian = big_endian;
  }
  return volume;
}

}  // namespace bvpfs
