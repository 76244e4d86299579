// volume.nii: NIfTI 1 or 2, with labels.tsv in an extension. libnifti supplies the layouts and the
// quaternions.
#include <nifti2_io.h>

#include <cmath>

#include "core/base/bytes.h"
#include "core/base/text.h"
#include "core/views/file_layouts.h"
#include "core/views/view_parts.h"
#include "core/volume/world.h"

namespace bvpfs {
namespace {

int16_t datatype_of(VoxelType type) {
  for (const auto& [code, known] : kNiftiTypes) {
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
  std::memcpy(header.magic, kNiftiVersion<Header> == 1 ? "n+1" : "n+2\0\r\n\x1a\n", sizeof header.magic);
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

}  // namespace

constinit const ViewFormat kNiftiView{"volume.nii", true, obstacle, header, header_size};

}  // namespace bvpfs
