// The container of MINC 2: HDF5.
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/imports/importers.h"
#include "core/imports/labels.h"
#include "core/imports/minc_file.h"
#include "core/views/hdf5_library.h"

namespace bvpfs {
namespace {

constexpr uint64_t kPieceBytes = 4 * kMiB;
constexpr uint64_t kChunkCacheBytes = 256 * kMiB;
constexpr size_t kChunkCacheSlots = 65521;

bool has_member(hid_t group, const std::string& name) {
  return checked(H5Lexists(group, name.c_str(), H5P_DEFAULT)) > 0;
}

std::string file_name_of(hid_t object) {
  std::string name(checked(H5Fget_name(object, nullptr, 0)), '\0');
  checked(H5Fget_name(object, name.data(), name.size() + 1));
  return name;
}

bool has_data_elsewhere(hid_t object) {
  if (H5Iget_type(object) != H5I_DATASET) return false;
  const Hdf5Id creation(H5Dget_create_plist(object));
  return checked(H5Pget_external_count(creation)) > 0 || H5Pget_layout(creation) == H5D_VIRTUAL;
}

// HDF5 can lead to other files, which MINC never does. The library would find them by rules of its own, so we
// could not pin them.
Hdf5Id open_member(hid_t group, const std::string& name) {
  Hdf5Id member(H5Oopen(group, name.c_str(), H5P_DEFAULT));
  if (file_name_of(member) != file_name_of(group) || has_data_elsewhere(member))
    fail(Cause::invalid, "its '{}' is kept in another file, and MINC 2 is read from one file only", name);
  return member;
}

std::vector<uint64_t> shape_of(const Hdf5Id& space) {
  hsize_t sizes[H5S_MAX_RANK];
  const int rank = checked(H5Sget_simple_extent_dims(space, sizes, nullptr));
  return {sizes, sizes + rank};
}

std::string read_text(const Hdf5Id& attribute, const Hdf5Id& type) {
  if (checked(H5Tis_variable_str(type)) == 0) {
    std::string text(std::min<size_t>(H5Tget_size(type), kMiB), '\0');
    if (text.size() == kMiB) fail(Cause::invalid, "an attribute is over the limit of 1 MiB");
    checked(H5Aread(attribute, type, text.data()));
    return text;
  }
  char* letters = nullptr;
  checked(H5Aread(attribute, type, static_cast<void*>(&letters)));
  const std::unique_ptr<char, decltype(&H5free_memory)> owner(letters, H5free_memory);
  return letters ? letters : "";
}

MincVariable read_attributes(hid_t object) {
  MincVariable variable;
  for (const char* name : {"class", "dimorder", "direction_cosines", "spacing", "start", "step", "units",
                           "valid_max", "valid_min", "valid_range"}) {
    if (checked(H5Aexists(object, name)) == 0) continue;
    const Hdf5Id attribute(H5Aopen(object, name, H5P_DEFAULT));
    const Hdf5Id type(H5Aget_type(attribute));
    const uint64_t count = count_of(shape_of(Hdf5Id(H5Aget_space(attribute))), kMaxMincValues);
    if (H5Tget_class(type) != H5T_STRING) {
      std::vector<double>& numbers = variable.numbers[name] = std::vector<double>(count);
      checked(H5Aread(attribute, H5T_NATIVE_DOUBLE, numbers.data()));
    } else if (count == 1) {
      variable.texts[name] = read_text(attribute, type);
    }
  }
  return variable;
}

MincVariable read_variable(hid_t dataset) {
  MincVariable variable = read_attributes(dataset);
  variable.shape = shape_of(Hdf5Id(H5Dget_space(dataset)));
  const std::string order = variable.text("dimorder");
  for (const std::string_view name : split(order, ",")) {
    if (!name.empty() && variable.dimensions.size() < variable.shape.size())
      variable.dimensions.emplace_back(name);
  }
  return variable;
}

Scalar scalar_of_type(hid_t type) {
  const H5T_class_t type_class = H5Tget_class(type);
  if (type_class == H5T_ENUM) return scalar_of_type(Hdf5Id(H5Tget_super(type)));
  std::optional<Scalar> scalar;
  if (type_class == H5T_FLOAT) scalar = scalar_of('f', H5Tget_size(type));
  if (type_class == H5T_INTEGER)
    scalar = scalar_of(H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i', H5Tget_size(type));
  if (!scalar) fail(Cause::invalid, "complex numbers and records cannot be kept as voxels");
  return *scalar;
}

// Requires an enumeration of `scalar` in this machine's byte order.
std::vector<Label> labels_of(hid_t type, Scalar scalar) {
  std::map<int64_t, Label> by_value;
  for (int member = checked(H5Tget_nmembers(type)); member-- > 0;) {
    uint8_t bytes[sizeof(int64_t)] = {};
    checked(H5Tget_member_value(type, member, bytes));
    const auto value =
        with_scalar(scalar, [&](auto zero) { return static_cast<int64_t>(load<decltype(zero)>(bytes)); });
    const std::unique_ptr<char, decltype(&H5free_memory)> name(H5Tget_member_name(type, member),
                                                               H5free_memory);
    by_value[value] = {value, name ? name.get() : ""};
  }
  return sorted_labels(std::move(by_value));
}

// Reads an image from start to end, in boxes that are contiguous in it.
class ImageReader {
 public:
  ImageReader(Hdf5Id image, Hdf5Id type, const std::vector<uint64_t>& shape)
      : image_(std::move(image)),
        type_(std::move(type)),
        shape_(shape.begin(), shape.end()),
        start_(shape.size()),
        axis_(shape.size() - 1),
        step_bytes_(H5Tget_size(type_)) {
    while (axis_ > 0 && step_bytes_ * shape_[axis_] <= kPieceBytes) step_bytes_ *= shape_[axis_--];
  }

  void next(std::vector<uint8_t>& piece) {
    const auto lock = lock_hdf5();
    std::vector<hsize_t> extent = shape_;
    std::fill_n(extent.begin(), axis_, 1);
    extent[axis_] = std::min<hsize_t>(kPieceBytes / step_bytes_, shape_[axis_] - start_[axis_]);
    piece.resize(extent[axis_] * step_bytes_);
    const Hdf5Id from(H5Dget_space(image_));
    checked(H5Sselect_hyperslab(from, H5S_SELECT_SET, start_.data(), nullptr, extent.data(), nullptr));
    const Hdf5Id to(H5Screate_simple(static_cast<int>(extent.size()), extent.data(), nullptr));
    checked(H5Dread(image_, type_, to, from, H5P_DEFAULT, piece.data()));

    start_[axis_] += extent[axis_];
    for (size_t axis = axis_; axis > 0 && start_[axis] == shape_[axis]; --axis) {
      start_[axis] = 0;
      ++start_[axis - 1];
    }
  }

 private:
  const Hdf5Id image_;
  const Hdf5Id type_;
  const std::vector<hsize_t> shape_;
  std::vector<hsize_t> start_;
  size_t axis_;          // a piece is a range along it, and the whole of every faster one
  uint64_t step_bytes_;  // of one step along it
};

}  // namespace

bool is_minc2(std::string_view start) {
  return start.starts_with("\x89HDF\r\n\x1a\n");
}

StoredVolume import_minc2(const std::string& path) {
  const auto lock = lock_hdf5();
  const Hdf5Id access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_cache(access, 0, kChunkCacheSlots, kChunkCacheBytes, 1));
  const Hdf5Id hdf5(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  if (!has_member(hdf5, "minc-2.0"))
    fail(Cause::invalid, "this HDF5 file is not MINC 2: it has no group minc-2.0");
  const Hdf5Id root = open_member(hdf5, "minc-2.0");
  const Hdf5Id level = open_member(root, "image/0");
  Hdf5Id image = open_member(level, "image");

  MincFile file;
  const MincVariable& variable = file.variables["image"] = read_variable(image);
  if (variable.shape.empty() || variable.dimensions.size() != variable.shape.size()) {
    fail(Cause::invalid, "the image's dimorder does not name each of its dimensions");
  }
  const uint64_t count = count_of(variable.shape, uint64_t{1} << 56);
  if (count == 0) fail(Cause::invalid, "the image is empty");
  const Hdf5Id dimensions = open_member(root, "dimensions");
  for (const std::string& name : variable.dimensions) {
    if (has_member(dimensions, name))
      file.variables.emplace(name, read_attributes(open_member(dimensions, name)));
  }
  for (const std::string name : {"image-min", "image-max"}) {
    if (!has_member(level, name)) continue;
    const Hdf5Id dataset = open_member(level, name);
    MincVariable& bound = file.variables[name] = read_variable(dataset);
    bound.values.resize(count_of(bound.shape, kMaxMincValues));
    checked(H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, bound.values.data()));
  }

  Hdf5Id type(H5Tget_native_type(Hdf5Id(H5Dget_type(image)), H5T_DIR_DEFAULT));
  file.scalar = scalar_of_type(type);
  file.enumerated = H5Tget_class(type) == H5T_ENUM;
  if (file.enumerated) file.labels = labels_of(type, file.scalar);
  file.holds_labels = file.enumerated || read_attributes(root).text("class").starts_with("label");
  const auto reader = std::make_shared<ImageReader>(std::move(image), std::move(type), variable.shape);
  file.voxels =
      generated(count * size_of(file.scalar), [reader](std::vector<uint8_t>& piece) { reader->next(piece); });
  return volume_of(std::move(file), path);
}

}  // namespace bvpfs
