// NIfTI 1 and 2: .nii, .nii.gz and .hdr files. libnifti's reader is not used, since it turns NaN into 0 and
// writes to standard error.
#include <nifti2_io.h>

#include <cmath>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/imports/encodings.h"
#include "core/imports/importers.h"
#include "core/imports/labels.h"
#include "core/views/file_layouts.h"
#include "core/views/view.h"
#include "core/volume/world.h"

namespace bvpfs {
namespace {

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
  if (volume.big_endian) swap_nifti_header(&header, kNiftiVersion<Header>);

  const auto datatype = std::find_if(std::begin(kNiftiTypes), std::end(kNiftiTypes),
                                     [&](const auto& entry) { return entry.first == header.datatype; });
  if (datatype == std::end(kNiftiTypes)) {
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
  return sized && NIFTI_VERSION(header) == kNiftiVersion<Header>;
}

}  // namespace

bool is_nifti(std::string_view start) {
  return is_version<nifti_1_header>(start) || is_version<nifti_2_header>(start);
}

StoredVolume import_nifti(const std::string& path, InputFiles& inputs) {
  const bool second = is_version<nifti_2_header>(unpacked_source(path)->read_text(sizeof(nifti_2_header)));
  return second ? import_version<nifti_2_header>(path, inputs) : import_version<nifti_1_header>(path, inputs);
}

}  // namespace bvpfs
