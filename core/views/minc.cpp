// volume.mnc: MINC 2, which is HDF5. libhdf5 lays out a file whose image is contiguous and last, and we keep
// what comes before the image.
#include <limits>

#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/views/hdf5_library.h"
#include "core/views/view_parts.h"
#include "core/volume/world.h"

namespace bvpfs {
namespace {

// One block for all metadata. Nothing in it grows with the volume.
constexpr uint64_t kPrefixBytes = 4 * kPageBytes;

std::string obstacle(const VolumeInfo& info) {
  if (std::string reason = typed_obstacle(info, INT32_MAX); !reason.empty()) return reason;
  const Scalar scalar = info.format.type->scalar;
  if (scalar == Scalar::int64 || scalar == Scalar::uint64) return "MINC has no 64-bit integers";
  if (info.scale && kind_of(scalar) == 'f') return "MINC cannot scale floating-point values";
  if (info.scale && info.scale->slope <= 0)
    return "MINC tools mishandle values that are scaled by a negative slope";
  return spans_volume(info.geometry) ? "" : "the directions of the axes do not span a volume";
}

hid_t type_of(Scalar scalar) {
  const hid_t types[] = {H5T_STD_U8LE,  H5T_STD_I8LE,  H5T_STD_U16LE, H5T_STD_I16LE,  H5T_STD_U32LE,
                         H5T_STD_I32LE, H5T_STD_U64LE, H5T_STD_I64LE, H5T_IEEE_F32LE, H5T_IEEE_F64LE};
  return types[static_cast<size_t>(scalar)];
}

// A scalar if `shape` is empty.
Hdf5Id make_space(const std::vector<hsize_t>& shape) {
  return Hdf5Id(shape.empty() ? H5Screate(H5S_SCALAR)
                              : H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
}

void put(hid_t object, const char* name, hid_t type, const void* data,
         const std::vector<hsize_t>& shape = {}) {
  const Hdf5Id attribute(H5Acreate2(object, name, type, make_space(shape), H5P_DEFAULT, H5P_DEFAULT));
  checked(H5Awrite(attribute, type, data));
}

void put(hid_t object, const char* name, const std::string& text) {
  const Hdf5Id type(H5Tcopy(H5T_C_S1));
  checked(H5Tset_size(type, text.size() + 1));
  put(object, name, type, text.c_str());
}

void put(hid_t object, const char* name, double number) {
  put(object, name, H5T_NATIVE_DOUBLE, &number);
}

Hdf5Id untimed(hid_t property_class) {
  Hdf5Id properties(H5Pcreate(property_class));
  checked(H5Pset_obj_track_times(properties, false));
  return properties;
}

Hdf5Id make_group(hid_t parent, const char* name) {
  return Hdf5Id(H5Gcreate2(parent, name, H5P_DEFAULT, untimed(H5P_GROUP_CREATE), H5P_DEFAULT));
}

// Its value lies in its header, and so among the metadata.
Hdf5Id make_scalar(hid_t parent, const std::string& name, hid_t type, double value) {
  const Hdf5Id properties = untimed(H5P_DATASET_CREATE);
  checked(H5Pset_layout(properties, H5D_COMPACT));
  Hdf5Id dataset(
      H5Dcreate2(parent, name.c_str(), type, make_space({}), H5P_DEFAULT, properties, H5P_DEFAULT));
  checked(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value));
  return dataset;
}

// The dimensions of the image, slowest first.
struct Shape {
  std::vector<hsize_t> sizes;
  std::string names;
};

Shape write_dimensions(hid_t group, const VolumeInfo& info) {
  Shape shape;
  const auto add = [&](const std::string& name, uint64_t size) {
    shape.sizes.push_back(size);
    shape.names += (shape.names.empty() ? "" : ",") + name;
    Hdf5Id dimension = make_scalar(group, name, H5T_STD_I32LE, 0);
    const auto length = static_cast<int32_t>(size);
    put(dimension, "length", H5T_NATIVE_INT32, &length);
    put(dimension, "spacing", "regular__");
    return dimension;
  };
  if (info.frames > 1) {
    const Hdf5Id time = add("time", info.frames);
    put(time, "start", 0.0);
    put(time, "step", info.frame_seconds.value_or(1));
    if (info.frame_seconds) put(time, "units", "s");
  }
  // Steps stay positive and the cosines carry any mirroring, since tools reorder an axis with a negative
  // step.
  const Geometry ras = flipped_xy(info.geometry);
  for (int axis = 2; axis >= 0; --axis) {
    const Hdf5Id space = add(fmt::format("{}space", "xyz"[axis]), info.dimensions[axis]);
    put(space, "start", origin_along_axes(ras)[axis]);
    put(space, "step", ras.spacing[axis]);
    put(space, "direction_cosines", H5T_NATIVE_DOUBLE, ras.direction[axis].data(), {3});
    put(space, "alignment", "centre");
    put(space, "units", "mm");
  }
  if (info.format.type->components > 1) add("vector_dimension", info.format.type->components);
  return shape;
}

// Returns where the voxels start.
haddr_t write_image(hid_t group, const VolumeInfo& info, const Shape& shape) {
  const Scalar scalar = info.format.type->scalar;
  const bool integers = kind_of(scalar) != 'f';
  // Readers map an integer image's valid range onto image-min and image-max. For floats those only bound the
  // values.
  std::array<double, 2> range = with_scalar(scalar, [](auto zero) {
    using Limits = std::numeric_limits<decltype(zero)>;
    return std::array{static_cast<double>(Limits::lowest()), static_cast<double>(Limits::max())};
  });
  if (!integers && info.value_range) range = *info.value_range;
  const ValueScale scale = info.scale.value_or(ValueScale{});
  make_scalar(group, "image-min", H5T_IEEE_F64LE, range[0] * scale.slope + scale.intercept);
  make_scalar(group, "image-max", H5T_IEEE_F64LE, range[1] * scale.slope + scale.intercept);

  const Hdf5Id properties = untimed(H5P_DATASET_CREATE);
  checked(H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY));
  checked(H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER));
  const Hdf5Id image(H5Dcreate2(group, "image", type_of(scalar), make_space(shape.sizes), H5P_DEFAULT,
                                properties, H5P_DEFAULT));
  put(image, "dimorder", shape.names);
  put(image, "complete", "true_");
  if (integers) put(image, "valid_range", H5T_NATIVE_DOUBLE, range.data(), {2});
  return H5Dget_offset(image);
}

// Access to a file in memory that is `prefix` itself. The image is never written, so it needs no room, and an
// attempt to write past the prefix fails.
Hdf5Id access_to(std::string& prefix) {
  H5FD_file_image_callbacks_t callbacks{};
  callbacks.image_realloc = [](void*, size_t size, H5FD_file_image_op_t, void* buffer) -> void* {
    return size <= kPrefixBytes ? buffer : nullptr;
  };
  callbacks.image_free = [](void*, H5FD_file_image_op_t, void*) -> herr_t { return 0; };
  callbacks.udata_copy = [](void* buffer) { return buffer; };
  callbacks.udata_free = [](void*) -> herr_t { return 0; };
  callbacks.udata = prefix.data();

  Hdf5Id access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_fapl_core(access, kPrefixBytes, false));
  checked(H5Pset_file_image_callbacks(access, &callbacks));
  checked(H5Pset_meta_block_size(access, kPrefixBytes));
  checked(H5Pset_small_data_block_size(access, 0));
  return access;
}

std::string header(const VolumeInfo& info) {
  std::string prefix(kPrefixBytes, '\0');
  const auto lock = lock_hdf5();
  // The library tries to open the name, even for a file in memory. This one cannot exist.
  Hdf5Id file(H5Fcreate("/dev/null/volume.mnc", H5F_ACC_TRUNC, untimed(H5P_FILE_CREATE), access_to(prefix)));
  {
    const Hdf5Id root = make_group(file, "minc-2.0");
    if (info.holds_labels) put(root, "class", "label__");
    make_group(root, "info");
    const Shape shape = write_dimensions(make_group(root, "dimensions"), info);
    const haddr_t offset = write_image(make_group(make_group(root, "image"), "0"), info, shape);
    if (offset != kPrefixBytes)
      fail(Cause::io, "libhdf5 put the image at byte {}, not {}", offset, kPrefixBytes);
  }
  file.close();
  return prefix;
}

}  // namespace

constinit const ViewFormat kMincView{"volume.mnc", true, obstacle, header,
                                     [](const VolumeInfo&) { return kPrefixBytes; }};

}  // namespace bvpfs
