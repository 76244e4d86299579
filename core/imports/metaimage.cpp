// MetaImage: .mhd and .mha files.
#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/imports/encodings.h"
#include "core/imports/importers.h"
#include "core/imports/text_header.h"
#include "core/views/file_layouts.h"
#include "core/volume/world.h"

namespace bvpfs {
namespace {

Scalar scalar_named(const std::string& name) {
  // MET_LONG has four bytes on every machine.
  if (name == "met_long") return Scalar::int32;
  if (name == "met_ulong") return Scalar::uint32;
  for (size_t index = 0; index < kMetaImageTypes.size(); ++index) {
    const std::string known = lower_case(kMetaImageTypes[index]);
    if (name == known || name == known + "_array") return static_cast<Scalar>(index);
  }
  fail(Cause::invalid, "ElementType '{}' is not a type of numbers such as MET_SHORT", name);
}

void read_geometry(const Fields& fields, size_t rank, VolumeInfo& info) {
  const auto spacing = fields.numbers<double>("ElementSpacing,ElementSize", rank);
  const auto origin = fields.numbers<double>("Offset,Position,Origin", rank);
  const auto matrix = fields.numbers<double>("TransformMatrix,Rotation,Orientation", rank * rank);
  const size_t space = std::min<size_t>(rank, 3);
  Geometry& geometry = info.geometry;
  for (size_t axis = 0; axis < space; ++axis) {
    Real3 direction = geometry.direction[axis];
    if (matrix) std::copy_n(&(*matrix)[axis * rank], space, direction.begin());
    if (matrix && rank == 4 && ((*matrix)[axis * 4 + 3] != 0 || (*matrix)[12 + axis] != 0)) {
      fail(Cause::invalid, "TransformMatrix mixes space and time");
    }
    const double length = spacing ? (*spacing)[axis] : 1;
    const double norm = std::hypot(direction[0], direction[1], direction[2]);
    // Rounding in a unit vector must not change a spacing that was stated exactly.
    geometry.spacing[axis] = std::abs(norm - 1) < 1e-12 ? std::abs(length) : std::abs(length) * norm;
    for (int world = 0; world < 3; ++world) {
      geometry.direction[axis][world] = direction[world] / std::copysign(norm, length) + 0.0;
    }
    if (origin) geometry.origin[axis] = (*origin)[axis];
  }
  geometry.spacing_known = spacing.has_value();
  if (const std::string unit = fields.text("DistanceUnits"); unit != "?")
    geometry = scaled(geometry, millimetres_in(unit));
  if (spacing && rank == 4) info.frame_seconds = (*spacing)[3];
}

bool is_true(const Fields& fields, std::string_view keys, bool otherwise) {
  const std::string value = lower_case(fields.text(keys));
  if (value.empty()) return otherwise;
  if (value == "true" || value == "t" || value == "1") return true;
  if (value == "false" || value == "f" || value == "0") return false;
  fail(Cause::invalid, "{} is '{}', not True or False", split(keys, ",")[0], value);
}

}  // namespace

bool is_metaimage(std::string_view start) {
  const std::string text = lower_case(start.substr(0, start.find('\0')));
  return text.find("ndims") != std::string::npos && text.find('=') != std::string::npos;
}

StoredVolume import_metaimage(const std::string& path, InputFiles& inputs) {
  HeaderLines lines(path);
  Fields fields;
  while (fields.text("ElementDataFile").empty()) {
    const std::optional<std::string> line = lines.next();
    if (!line) fail(Cause::invalid, "the header has no ElementDataFile line");
    const size_t equals = line->find_first_of("=:");
    if (equals != std::string::npos) fields.add(line->substr(0, equals), line->substr(equals + 1));
  }

  const uint64_t rank = fields.number<uint64_t>("NDims").value_or(0);
  if (rank < 2 || rank > 4) fail(Cause::invalid, "NDims must be 2, 3 or 4, and come before ElementDataFile");
  const auto sizes = fields.numbers<uint64_t>("DimSize", rank);
  if (!sizes) fail(Cause::invalid, "the header has no DimSize before ElementDataFile");
  std::vector<StoredAxis> axes{
      {Axis::component, fields.number<uint64_t>("ElementNumberOfChannels").value_or(1)}};
  for (size_t axis = 0; axis < rank; ++axis) axes.push_back({kRawOrder[1 + axis], (*sizes)[axis]});

  StoredVolume volume;
  const Scalar scalar = scalar_named(lower_case(fields.text("ElementType")));
  set_axes(volume, scalar, axes);
  read_geometry(fields, rank, volume.info);
  volume.info.scale = {fields.number<double>("ElementToIntensityFunctionSlope").value_or(1),
                       fields.number<double>("ElementToIntensityFunctionOffset").value_or(0)};

  const bool binary = is_true(fields, "BinaryData", true);
  const bool compressed = is_true(fields, "CompressedData", false);
  volume.big_endian = binary && is_true(fields, "BinaryDataByteOrderMSB,ElementByteOrderMSB", false);
  const int64_t skipped = fields.number<int64_t>("HeaderSize").value_or(0);
  const std::string files = fields.text("ElementDataFile");
  const bool attached = lower_case(files) == "local";
  // HeaderSize counts from the start of the file even where that is the header.
  const auto open = [=](const std::string& name, uint64_t start, uint64_t bytes) {
    Source data = skipped == 0 ? file_source(name, start) : source_after(name, 0, skipped, bytes);
    if (compressed) data = inflated(std::move(data));
    return binary ? std::move(data) : parsed_numbers(std::move(data), scalar, bytes);
  };
  volume.data = data_files(lines, attached ? "" : files, volume.info.bytes(), open, inputs);
  return volume;
}

}  // namespace bvpfs
