// NIfTI 1 and 2: volume.nii, and the import of .nii, .nii.gz and .hdr files. libnifti supplies the layouts
// and the quaternions. Its reader is not used, since it turns NaN into 0 and writes to standard error.
#include <nifti2_io.h>

#include <cmath>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/imports/encodings.h"
#include "core/imports/importers.h"
#include "core/imports/labels.h"
#include "core/views/view_parts.h"
#include "core/volume/world.h"

namespace bvpfs {
namespace {

constexpr std::pair<int16_t, VoxelType> kDatatypes[] = {
    {DT_UINT8, {Scalar::uint8}},     {DT_INT8, {Scalar::int8}},      {DT_UINT16, {Scalar::uint16}},
    {DT_INT16, {Scalar::int16}},     {DT_UINT32, {Scalar::uint32}},  {DT_INT32, {Scalar::int32}},
    {DT_UINT64, {Scalar::uint64}},   {DT_INT64, {Scalar::int64}},    {DT_FLOAT32, {Scalar::float32}},
    {DT_FLOAT64, {Scalar::float64}}, {DT_RGB24, {Scalar::uint8, 3}}, {DT_RGBA32, {Scalar::uint8, 4}}};

// After the header come four bytes, of which the first says whether extensions follow. Each of those starts
// with its size and its code.
constexpr size_t kExtenderBytes = 4;
constexpr size_t kExtensionStartBytes = 8;

template <class Header>
constexpr int kVersion = std::is_same_v<Header, nifti_1_header> ? 1 : 2;

int16_t datatype_of(VoxelType type) {
  for (const auto& [code, known] : kDatatypes) {
    if (known == type) return code;
  }
  return DT_UNKNOWN;
}

std::string obstacle(const VolumeInfo& info) {
  if (!info.format.type) return untyped_obstacle(info);
  if (datatype_of(*info.format.type) == DT_UNKNOWN)
    return "NIfTI interleaves components only for uint8x3 and uint8x4";
  if (info.scale && info.format.type->components > 1) return "NIfTI cannot scale the values of colours";
  if (info.scale && !(std::abs(info.scale->slope) > 1e-37 &&
                      std::abs(info.scale->slope) + std::abs(info.scale->intercept) < 1e38)) {
    return "the value scale is out of the range of the format's 32-bit numbers";
  }
  return float_obstacle(info.geometry);
}

uint64_t header_size(const VolumeInfo& info) {
  const size_t labels = info.labels.empty() ? 0 : labels_tsv(info.labels).size();
  return round_up(sizeof(nifti_2_header) + kExtenderBytes + kExtensionStartBytes + labels, kPageBytes);
}

template <class Header>
void write_geometry(const Geometry& lps, Header& header) {
  const Geometry ras = flipped_xy(lps);
  nifti_dmat44 affine{};
  for (int axis = 0; axis < 3; ++axis) {
    header.pixdim[1 + axis] = ras.spacing[axis];
    for (int world = 0; world < 3; ++world) affine.m[world][axis] = ras.step(axis)[world];
    affine.m[axis][3] = ras.origin[axis];
  }
  for (int column = 0; column < 4; ++column) {
    header.srow_x[column] = affine.m[0][column];
    header.srow_y[column] = affine.m[1][column];
    header.srow_z[column] = affine.m[2][column];
  }
  header.sform_code = NIFTI_XFORM_SCANNER_ANAT;
  header.pixdim[0] = 1;
  // A quaternion cannot hold a shear, and one that disagrees with the sform is worse than none.
  if (is_sheared(ras)) return;
  double b = 0, c = 0, d = 0, handedness = 1;
  nifti_dmat44_to_quatern(affine, &b, &c, &d, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr,
                          &handedness);
  header.qform_code = NIFTI_XFORM_SCANNER_ANAT;
  header.pixdim[0] = handedness;
  header.quatern_b = b;
  header.quatern_c = c;
  header.quatern_d = d;
  header.qoffset_x = ras.origin[0];
  header.qoffset_y = ras.origin[1];
  header.qoffset_z = ras.origin[2];
}

template <class Header>
std::string prefix_of(const VolumeInfo& info) {
  std::string prefix(header_size(info), '\0');
  Header header{};
  header.sizeof_hdr = sizeof header;
  std::memcpy(header.magic, kVersion<Header> == 1 ? "n+1" : "n+2\0\r\n\x1a\n", sizeof header.magic);
  header.vox_offset = prefix.size();
  header.datatype = datatype_of(*info.format.type);
  header.bitpix = 8 * info.format.element_bytes;
  for (int index = 1; index < 8; ++index) {
    header.dim[index] = index <= 3 ? info.dimensions[index - 1] : 1;
    header.pixdim[index] = 1;
  }
  header.dim[0] = info.frames > 1 ? 4 : 3;
  header.dim[4] = info.frames;
  const bool timed = info.frames > 1 && info.frame_seconds;
  if (timed) header.pixdim[4] = *info.frame_seconds;
  header.xyzt_units = NIFTI_UNITS_MM | (timed ? NIFTI_UNITS_SEC : 0);
  header.scl_slope = info.scale.value_or(ValueScale{}).slope;
  header.scl_inter = info.scale.value_or(ValueScale{}).intercept;
  header.intent_code = info.holds_labels ? NIFTI_INTENT_LABEL : NIFTI_INTENT_NONE;
  on_one_line(info.description).copy(header.descrip, sizeof header.descrip - 1);
  write_geometry(info.geometry, header);

  auto* const bytes = reinterpret_cast<uint8_t*>(prefix.data());
  store(bytes, header);
  if (!info.labels.empty()) {
    const size_t extension = sizeof header + kExtenderBytes;
    bytes[sizeof header] = 1;
    store(bytes + extension,
          std::array{static_cast<int32_t>(prefix.size() - extension), NIFTI_ECODE_COMMENT});
    labels_tsv(info.labels).copy(&prefix[extension + kExtensionStartBytes], std::string::npos);
  }
  return prefix;
}

// ITK cannot open NIfTI-2, so it is only for what NIfTI-1 cannot count.
std::string header(const VolumeInfo& info) {
  return typed_obstacle(info, INT16_MAX).empty() ? prefix_of<nifti_1_header>(info)
                                                 : prefix_of<nifti_2_header>(info);
}

Geometry geometry_of_affine(const nifti_dmat44& affine) {
  Geometry ras;
  for (int axis = 0; axis < 3; ++axis) {
    set_step(ras, axis, {affine.m[0][axis], affine.m[1][axis], affine.m[2][axis]});
    ras.origin[axis] = affine.m[axis][3];
  }
  return flipped_xy(ras);
}

template <class Header>
Geometry read_geometry(const Header& header, const std::string& path) {
  const nifti_dmat44 qform =
      nifti_quatern_to_dmat44(header.quatern_b, header.quatern_c, header.quatern_d, header.qoffset_x,
                              header.qoffset_y, header.qoffset_z, std::abs(header.pixdim[1]),
                              std::abs(header.pixdim[2]), std::abs(header.pixdim[3]), header.pixdim[0]);
  if (header.sform_code <= 0 && header.qform_code > 0) return geometry_of_affine(qform);
  if (header.sform_code <= 0) {
    log(Severity::warning,
        path + ": it has neither sform nor qform; its axes are taken as left, posterior, superior");
    Geometry geometry{.spacing_known = header.pixdim[1] != 0};
    for (int axis = 0; axis < 3; ++axis) {
      if (header.pixdim[1 + axis] != 0) geometry.spacing[axis] = std::abs(header.pixdim[1 + axis]);
    }
    return geometry;
  }
  nifti_dmat44 sform{};
  double difference = 0;
  for (int column = 0; column < 4; ++column) {
    sform.m[0][column] = header.srow_x[column];
    sform.m[1][column] = header.srow_y[column];
    sform.m[2][column] = header.srow_z[column];
    for (int row = 0; row < 3; ++row) difference += std::abs(sform.m[row][column] - qform.m[row][column]);
  }
  const Geometry geometry = geometry_of_affine(sform);
  if (header.qform_code > 0 && difference > 0.01 * geometry.spacing[0]) {
    log(Severity::warning, path + ": its qform and sform disagree; the sform is kept");
  }
  return geometry;
}

// Reads the `bytes` between the header and the voxels, and returns the labels if volume.nii put some there.
std::vector<Label> read_extensions(ByteSource& source, uint64_t bytes) {
  const std::string text = source.read_text(std::min(bytes, kMaxLabelTableBytes));
  source.skip(bytes - text.size());
  const std::string_view first =
      std::string_view(text).substr(std::min(text.size(), kExtenderBytes + kExtensionStartBytes));
  if (!first.starts_with(kLabelsHeading)) return {};
  const size_t end = first.find('\0');
  if (end == first.npos && bytes > text.size())
    fail(Cause::invalid, "its label table is over the limit of {}", format_size(kMaxLabelTableBytes));
  return parse_labels(first.substr(0, end));
}

// The .img file beside a .hdr file. Either may be compressed.
Source open_image_of_pair(const std::string& path, InputFiles& inputs) {
  const size_t ending = lower_case(path).rfind(".hdr");
  if (ending == std::string::npos) fail(Cause::invalid, "the header of a NIfTI pair must be named .hdr");
  const std::string image = path.substr(0, ending) + (path[ending + 1] == 'H' ? ".IMG" : ".img");
  struct stat status {};
  const std::string packed = image + ".gz";
  const bool is_packed = stat(image.c_str(), &status) != 0 && stat(packed.c_str(), &status) == 0;
  inputs.add(is_packed ? packed : image);
  return is_packed ? unpacked_source(packed) : file_source(image);
}

template <class Header>
StoredVolume import_version(const std::string& path, InputFiles& inputs) {
  StoredVolume volume{.data = unpacked_source(path)};
  VolumeInfo& info = volume.info;
  Header header{};
  volume.data->read_exactly({reinterpret_cast<uint8_t*>(&header), sizeof header});
  volume.big_endian = header.sizeof_hdr != sizeof header;
  if (volume.big_endian) swap_nifti_header(&header, kVersion<Header>);

  const auto datatype = std::find_if(std::begin(kDatatypes), std::end(kDatatypes),
                                     [&](const auto& entry) { return entry.first == header.datatype; });
  if (datatype == std::end(kDatatypes)) {
    fail(Cause::invalid, "voxels of the NIfTI type {} cannot be kept",
         nifti_datatype_string(header.datatype));
  }
  if (header.dim[0] < 1 || header.dim[0] > 7) fail(Cause::invalid, "dim[0] is not from 1 to 7");
  const VoxelType type = datatype->second;
  std::vector<StoredAxis> axes{{Axis::component, type.components}};
  for (int index = 1; index <= header.dim[0]; ++index) {
    axes.push_back({index <= 4 ? kRawOrder[index] : Axis::component,
                    static_cast<uint64_t>(std::max<int64_t>(header.dim[index], 0))});
  }
  set_axes(volume, type.scalar, axes);

  const int length_unit = XYZT_TO_SPACE(header.xyzt_units);
  const int time_unit = XYZT_TO_TIME(header.xyzt_units);
  info.geometry = scaled(read_geometry(header, path), length_unit == NIFTI_UNITS_METER    ? 1e3
                                                      : length_unit == NIFTI_UNITS_MICRON ? 1e-3
                                                                                          : 1);
  // Without a unit, writers mean seconds, but leave 1 if they know nothing.
  if (time_unit <= NIFTI_UNITS_USEC && (time_unit != NIFTI_UNITS_UNKNOWN || header.pixdim[4] != 1)) {
    info.frame_seconds = header.pixdim[4] / (time_unit == NIFTI_UNITS_MSEC   ? 1e3
                                             : time_unit == NIFTI_UNITS_USEC ? 1e6
                                                                             : 1);
  }
  if (type.components == 1 && header.scl_slope != 0 && std::isfinite(header.scl_slope)) {
    info.scale = {header.scl_slope, std::isnan(header.scl_inter) ? 0 : header.scl_inter};
  }
  info.description = std::string(header.descrip, strnlen(header.descrip, sizeof header.descrip));
  info.holds_labels =
      header.intent_code == NIFTI_INTENT_LABEL || header.intent_code == NIFTI_INTENT_NEURONAME;

  if (!(header.vox_offset >= 0 && header.vox_offset < 1e15))
    fail(Cause::invalid, "vox_offset is out of range");
  const auto offset = static_cast<uint64_t>(header.vox_offset);
  if (header.magic[1] == 'i') {
    volume.data->finish();
    volume.data = open_image_of_pair(path, inputs);
    volume.data->skip(offset);
  } else {
    info.labels =
        read_extensions(*volume.data, std::max(offset, sizeof header + kExtenderBytes) - sizeof header);
  }
  return volume;
}

template <class Header>
bool is_version(std::string_view start) {
  if (start.size() < sizeof(Header)) return false;
  const auto header = load<Header>(bytes_of(start).data());
  const bool sized =
      header.sizeof_hdr == sizeof header || __builtin_bswap32(header.sizeof_hdr) == sizeof header;
  return sized && NIFTI_VERSION(header) == kVersion<Header>;
}

}  // namespace

constinit const ViewFormat kNiftiView{"volume.nii", true, obstacle, header, header_size};

bool is_nifti(std::string_view start) {
  return is_version<nifti_1_header>(start) || is_version<nifti_2_header>(start);
}

StoredVolume import_nifti(const std::string& path, InputFiles& inputs) {
  const bool second = is_version<nifti_2_header>(unpacked_source(path)->read_text(sizeof(nifti_2_header)));
  return second ? import_version<nifti_2_header>(path, inputs) : import_version<nifti_1_header>(path, inputs);
}

}  // namespace bvpfs
