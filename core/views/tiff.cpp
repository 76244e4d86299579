// volume.tif: a TIFF stack as ImageJ writes it, but with every directory before the voxels.
#include <tiff.h>

#include <cmath>

#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/views/view_parts.h"
#include "core/volume/world.h"

namespace bvpfs {
namespace {

constexpr uint64_t kMaxDirectories = 1 << 17;  // 20 MiB of them

struct Entry {
  uint16_t tag;
  uint16_t type;
  uint32_t count;
  uint32_t value;  // or its offset, if it takes more than four bytes
};

// The file starts with these, and goes on with the directories.
struct Start {
  uint16_t byte_order = TIFF_LITTLEENDIAN;
  uint16_t version = TIFF_VERSION_CLASSIC;
  uint32_t first_directory = sizeof(Start);
  std::array<uint32_t, 2> x_resolution;
  std::array<uint32_t, 2> y_resolution;
  uint16_t colour_bits[4] = {8, 8, 8};
  char description[736] = {};  // holds numbers only, so its length is bounded
};

constexpr size_t kEntries = 14;
constexpr size_t kDirectoryBytes = sizeof(uint16_t) + kEntries * sizeof(Entry) + sizeof(uint32_t);

uint64_t page_count(const VolumeInfo& info) {
  return info.dimensions[2] * info.frames;
}

uint64_t prefix_bytes(uint64_t directories) {
  return round_up(sizeof(Start) + directories * kDirectoryBytes, kPageBytes);
}

// Offsets have 32 bits, and ImageJ refuses BigTIFF. So a larger file has a directory for its first page only,
// and readers learn of the others from the description.
uint64_t directory_count(const VolumeInfo& info) {
  return prefix_bytes(page_count(info)) + info.bytes() <= UINT32_MAX ? page_count(info) : 1;
}

std::string obstacle(const VolumeInfo& info) {
  if (std::string reason = typed_obstacle(info, INT32_MAX); !reason.empty()) return reason;
  constexpr VoxelType kTypes[] = {
      {Scalar::uint8}, {Scalar::uint16}, {Scalar::int16}, {Scalar::float32}, {Scalar::uint8, 3}};
  if (std::find(std::begin(kTypes), std::end(kTypes), info.format.type) == std::end(kTypes)) {
    return "ImageJ's TIFF holds only uint8, uint16, int16, float32 and uint8x3";
  }
  if (info.bytes() / page_count(info) > INT32_MAX) return "a TIFF page must be under 2 GiB";
  if (page_count(info) > INT32_MAX || directory_count(info) > kMaxDirectories) {
    return fmt::format("{} TIFF pages are too many to list", page_count(info));
  }
  for (const double spacing : {info.geometry.spacing[0], info.geometry.spacing[1]}) {
    if (!(spacing > 1e-9 && spacing < 1e9)) return "the spacing is out of the range of TIFF's fractions";
  }
  return float_obstacle(info.geometry);
}

// The nearest fraction of 32-bit numbers, by continued fractions. Requires a value in their range.
std::array<uint32_t, 2> fraction_near(double value) {
  std::array<double, 2> best{1, 0};
  std::array<double, 2> before{0, 1};
  for (double rest = value; best[1] == 0 || std::abs(best[0] / best[1] - value) > value * 1e-15;) {
    const double whole = std::floor(rest);
    const std::array next{whole * best[0] + before[0], whole * best[1] + before[1]};
    if (!(std::max(next[0], next[1]) <= UINT32_MAX)) break;
    before = std::exchange(best, next);
    rest = 1 / (rest - whole);
  }
  return {static_cast<uint32_t>(best[0]), static_cast<uint32_t>(best[1])};
}

std::string description_of(const VolumeInfo& info) {
  const Geometry& geometry = info.geometry;
  std::string text =
      fmt::format("ImageJ=1.11a\nimages={}\nslices={}\n", page_count(info), info.dimensions[2]);
  if (info.frames > 1) text += fmt::format("frames={}\nhyperstack=true\n", info.frames);
  if (info.frames > 1 && info.frame_seconds) text += fmt::format("finterval={}\n", *info.frame_seconds);
  text += fmt::format("unit={}\nspacing={}\n", geometry.spacing_known ? "mm" : "pixel", geometry.spacing[2]);
  // ImageJ's origin is the voxel at which the world's lies.
  for (int axis = 0; axis < 3; ++axis) {
    const double origin = -origin_along_axes(geometry)[axis] / geometry.spacing[axis];
    if (origin != 0) text += fmt::format("{}origin={}\n", "xyz"[axis], origin);
  }
  // ImageJ calibrates only unsigned grey values.
  if (info.scale && kind_of(info.format.type->scalar) == 'u' && info.format.type->components == 1) {
    text += fmt::format("cf=0\nc0={}\nc1={}\nvunit=value\n", info.scale->intercept, info.scale->slope);
  }
  return text;
}

uint64_t header_size(const VolumeInfo& info) {
  return prefix_bytes(directory_count(info));
}

std::string header(const VolumeInfo& info) {
  Start start{.x_resolution = fraction_near(1 / info.geometry.spacing[0]),
              .y_resolution = fraction_near(1 / info.geometry.spacing[1])};
  const auto description_bytes =
      static_cast<uint32_t>(description_of(info).copy(start.description, sizeof start.description - 1) + 1);
  std::string prefix(header_size(info), '\0');
  auto* const bytes = reinterpret_cast<uint8_t*>(prefix.data());
  store(bytes, start);

  const VoxelType type = *info.format.type;
  const bool colour = type.components == 3;
  const char kind = kind_of(type.scalar);
  const uint32_t sample_format = kind == 'f'   ? SAMPLEFORMAT_IEEEFP
                                 : kind == 'i' ? SAMPLEFORMAT_INT
                                               : SAMPLEFORMAT_UINT;
  const auto width = static_cast<uint32_t>(info.dimensions[0]);
  const auto height = static_cast<uint32_t>(info.dimensions[1]);
  const uint32_t page_bytes = width * height * type.bytes();
  const uint64_t directories = directory_count(info);
  for (uint64_t page = 0, at = sizeof start; page < directories; ++page) {
    std::vector<Entry> entries{
        {TIFFTAG_IMAGEWIDTH, TIFF_LONG, 1, width},
        {TIFFTAG_IMAGELENGTH, TIFF_LONG, 1, height},
        {TIFFTAG_BITSPERSAMPLE, TIFF_SHORT, type.components,
         colour ? uint32_t{offsetof(Start, colour_bits)} : 8 * type.bytes()},
        {TIFFTAG_COMPRESSION, TIFF_SHORT, 1, COMPRESSION_NONE},
        {TIFFTAG_PHOTOMETRIC, TIFF_SHORT, 1, colour ? uint32_t{PHOTOMETRIC_RGB} : PHOTOMETRIC_MINISBLACK},
        {TIFFTAG_IMAGEDESCRIPTION, TIFF_ASCII, description_bytes, offsetof(Start, description)},
        {TIFFTAG_STRIPOFFSETS, TIFF_LONG, 1, static_cast<uint32_t>(prefix.size() + page * page_bytes)},
        {TIFFTAG_SAMPLESPERPIXEL, TIFF_SHORT, 1, type.components},
        {TIFFTAG_ROWSPERSTRIP, TIFF_LONG, 1, height},
        {TIFFTAG_STRIPBYTECOUNTS, TIFF_LONG, 1, page_bytes},
        {TIFFTAG_XRESOLUTION, TIFF_RATIONAL, 1, offsetof(Start, x_resolution)},
        {TIFFTAG_YRESOLUTION, TIFF_RATIONAL, 1, offsetof(Start, y_resolution)},
        {TIFFTAG_RESOLUTIONUNIT, TIFF_SHORT, 1, RESUNIT_NONE},
        {TIFFTAG_SAMPLEFORMAT, TIFF_SHORT, 1, sample_format},
    };
    // Only the first page has the description, and colours would need a sample format each.
    std::erase_if(entries, [&](const Entry& entry) {
      return (entry.tag == TIFFTAG_IMAGEDESCRIPTION && page > 0) ||
             (entry.tag == TIFFTAG_SAMPLEFORMAT && colour);
    });
    store(bytes + at, static_cast<uint16_t>(entries.size()));
    std::memcpy(bytes + at + sizeof(uint16_t), entries.data(), entries.size() * sizeof(Entry));
    const uint64_t link = at + sizeof(uint16_t) + entries.size() * sizeof(Entry);
    at += kDirectoryBytes;
    if (page + 1 < directories) store(bytes + link, static_cast<uint32_t>(at));
  }
  return prefix;
}

}  // namespace

constinit const ViewFormat kTiffView{"volume.tif", true, obstacle, header, header_size};

}  // namespace bvpfs
