// volume.nhdr: a detached NRRD header. It can describe every volume.
#include <fmt/format.h>

#include "core/base/text.h"
#include "core/views/view_parts.h"

namespace bvpfs {
namespace {

struct NrrdAxis {
  uint64_t size;
  std::string_view kind;
  std::string direction = "none";
};

std::string vector_text(const Real3& vector) {
  return "(" + numbers_text(vector, ",") + ")";
}

std::string type_fields(const Format& format) {
  if (!format.type) return fmt::format("type: block\nblock size: {}\n", format.element_bytes);
  const Scalar scalar = format.type->scalar;
  if (kind_of(scalar) == 'f') return scalar == Scalar::float32 ? "type: float\n" : "type: double\n";
  return fmt::format("type: {}\n", to_string(VoxelType{scalar}));
}

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : on_one_line(text)) result.append(letter == '\\' ? 2 : 1, letter);
  return result;
}

// The keys of 3D Slicer's segmentations, in which 0 is no segment.
std::string label_keys(const std::vector<Label>& labels) {
  std::string text;
  size_t count = 0;
  for (const Label& label : labels) {
    if (label.value == 0) continue;
    text += fmt::format("Segment{0}_ID:=Segment_{1}\nSegment{0}_LabelValue:={1}\nSegment{0}_Name:={2}\n",
                        count, label.value, escaped(label.name));
    if (const auto& colour = label.colour) {
      const Real3 shares{(*colour)[0] / 255.0, (*colour)[1] / 255.0, (*colour)[2] / 255.0};
      text += fmt::format("Segment{}_Color:={:.4f}\n", count, fmt::join(shares, " "));
    }
    ++count;
  }
  return text;
}

std::string header(const VolumeInfo& info) {
  const Geometry geometry = info.geometry.coarsened(info.format.element_voxels);
  const uint32_t components = info.format.type ? info.format.type->components : 1;
  std::vector<NrrdAxis> axes;
  if (components > 1) axes.push_back({components, "vector"});
  for (int axis = 0; axis < 3; ++axis) {
    axes.push_back({info.elements()[axis], "domain", vector_text(geometry.step(axis))});
  }
  // ITK refuses the kind "time" beside a space of three dimensions.
  if (info.frames > 1) axes.push_back({info.frames, "list"});

  std::string sizes, kinds, directions, spacings, units;
  for (const NrrdAxis& axis : axes) {
    const bool time = axis.kind == "list";
    sizes += fmt::format(" {}", axis.size);
    kinds += fmt::format(" {}", axis.kind);
    directions += " " + axis.direction;
    spacings += time ? fmt::format(" {}", info.frame_seconds.value_or(1)) : " nan";
    units += time ? R"( "s")" : R"( "")";
  }

  // VTK needs the space before the dimension.
  std::string text = fmt::format(
      "NRRD0004\n{}space: left-posterior-superior\ndimension: {}\nsizes:{}\nkinds:{}\nspace directions:{}\n"
      "space origin: {}\nendian: little\nencoding: raw\n",
      type_fields(info.format), axes.size(), sizes, kinds, directions, vector_text(geometry.origin));
  if (info.frames > 1 && info.frame_seconds) text += fmt::format("spacings:{}\nunits:{}\n", spacings, units);
  if (info.scale) {
    text += fmt::format("scl_slope:={}\nscl_inter:={}\n", info.scale->slope, info.scale->intercept);
  }
  return text + label_keys(info.labels) + "data file: volume.raw\n";
}

}  // namespace

constinit const ViewFormat kNrrdView{"volume.nhdr", false, [](const VolumeInfo&) { return std::string(); },
                                     header, measured<header>};

}  // namespace bvpfs
