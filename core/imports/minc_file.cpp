#include "core/imports/minc_file.h"

#include <limits>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/volume/world.h"

namespace bvpfs {
namespace {

void read_space(const std::string& name, const MincVariable& dimension, int axis, Geometry& ras) {
  if (dimension.text("spacing").starts_with("irregular")) {
    fail(Cause::invalid, "{} is irregularly spaced; resample it with mincresample first", name);
  }
  Real3 cosines{};
  cosines[name[0] - 'x'] = 1;
  if (const auto stated = dimension.numbers.find("direction_cosines"); stated != dimension.numbers.end()) {
    if (stated->second.size() != 3) fail(Cause::invalid, "{} does not have three direction cosines", name);
    std::copy_n(stated->second.begin(), 3, cosines.begin());
  }
  const double millimetres = millimetres_in(dimension.text("units"));
  const double step = dimension.number("step", 1) * millimetres;
  set_step(ras, axis, {cosines[0] * step, cosines[1] * step, cosines[2] * step});
  for (int world = 0; world < 3; ++world)
    ras.origin[world] += cosines[world] * dimension.number("start", 0) * millimetres;
}

// Our x is the fastest of the file's dimensions in space, whatever its name: no voxel moves.
void read_axes(MincFile& file, const std::string& path, StoredVolume& volume) {
  const MincVariable& image = file.variables["image"];
  std::vector<StoredAxis> axes;
  Geometry ras;
  int in_space = 0;
  for (size_t index = image.shape.size(); index-- > 0;) {
    const std::string& name = image.dimensions[index];
    const MincVariable& dimension = file.variables[name];
    Axis role = Axis::component;
    if ((name == "xspace" || name == "yspace" || name == "zspace") && in_space < 3) {
      read_space(name, dimension, in_space, ras);
      role = space_axis(in_space++);
    } else if (name == "time") {
      role = Axis::time;
      const std::string unit = dimension.text("units");
      if (dimension.text("spacing").starts_with("irregular")) {
        log(Severity::warning, path + ": the irregular times of its frames are not kept");
      } else if (const std::optional<double> seconds = seconds_in(unit.empty() ? "s" : unit)) {
        volume.info.frame_seconds = dimension.number("step", 0) * *seconds;
      }
    } else if (name != "vector_dimension" && image.shape[index] != 1) {
      fail(Cause::invalid, "the dimension '{}' is not one of space, time or components", name);
    }
    axes.push_back({role, image.shape[index]});
  }
  if (in_space < 2) fail(Cause::invalid, "the image has fewer than two dimensions in space");
  if (in_space == 2) set_normal(ras);
  set_axes(volume, file.scalar, axes);
  volume.info.geometry = flipped_xy(ras);
}

// The scale of each equal part of an integer image, in the order of the file.
std::vector<ValueScale> scales_of(MincFile& file) {
  const MincVariable& image = file.variables["image"];
  auto [low, high] = with_scalar(file.scalar, [&](auto zero) {
    using Limits = std::numeric_limits<decltype(zero)>;
    return std::pair(image.number("valid_min", static_cast<double>(Limits::lowest())),
                     image.number("valid_max", static_cast<double>(Limits::max())));
  });
  if (const auto range = image.numbers.find("valid_range");
      range != image.numbers.end() && range->second.size() == 2) {
    std::tie(low, high) = std::minmax(range->second[0], range->second[1]);
  }
  if (!(low < high)) fail(Cause::invalid, "the valid range, {} to {}, is empty", low, high);

  MincVariable& least = file.variables["image-min"];
  MincVariable& greatest = file.variables["image-max"];
  if (least.values.empty()) least.values = {0};
  if (greatest.values.empty()) greatest.values = {1};
  const auto leads = [](const auto& part, const auto& whole) {
    return part.size() <= whole.size() && std::equal(part.begin(), part.end(), whole.begin());
  };
  const bool follows_image = leads(least.shape, image.shape) && leads(least.dimensions, image.dimensions) &&
                             least.dimensions == greatest.dimensions;
  if (least.values.size() != greatest.values.size() || (least.values.size() > 1 && !follows_image)) {
    fail(Cause::invalid, "image-min and image-max do not follow the slowest dimensions of the image");
  }
  std::vector<ValueScale> scales;
  for (size_t part = 0; part < least.values.size(); ++part) {
    const double slope = (greatest.values[part] - least.values[part]) / (high - low);
    scales.push_back({slope, least.values[part] - low * slope});
  }
  return scales;
}

// Turns the stored integers into their real values, as float64.
void apply_scales(std::vector<ValueScale> scales, StoredVolume& volume) {
  const std::shared_ptr<ByteSource> stored = std::move(volume.data);
  const VoxelType type = *volume.info.format.type;
  const uint64_t count = volume.info.bytes() / size_of(type.scalar);
  if (volume.info.bytes() > stored->max_left()) fail_truncated();
  const uint64_t count_each = count / scales.size();
  auto next = [=, scales = std::move(scales), big_endian = volume.big_endian,
               done = uint64_t{0}](std::vector<uint8_t>& piece) mutable {
    piece.resize(std::min(count_each - done % count_each, 64 * kKiB) * size_of(type.scalar));
    stored->read_exactly(piece);
    const std::vector<double> values = as_doubles(piece, type.scalar, big_endian);
    const ValueScale& scale = scales[done / count_each];
    piece.resize(values.size() * sizeof(double));
    for (size_t index = 0; index < values.size(); ++index) {
      store(&piece[index * sizeof(double)], values[index] * scale.slope + scale.intercept);
    }
    done += values.size();
  };
  volume.info.format = Format::mono({Scalar::float64, type.components});
  volume.big_endian = false;
  volume.data = generated(checked_bytes(volume.info), std::move(next), stored);
}

}  // namespace

std::string MincVariable::text(const std::string& name) const {
  const auto found = texts.find(name);
  return found == texts.end() ? "" : found->second.substr(0, found->second.find('\0'));
}

double MincVariable::number(const std::string& name, double otherwise) const {
  const auto found = numbers.find(name);
  return found == numbers.end() || found->second.empty() ? otherwise : found->second[0];
}

StoredVolume volume_of(MincFile file, const std::string& path) {
  StoredVolume volume{.data = std::move(file.voxels), .big_endian = file.big_endian};
  read_axes(file, path, volume);
  volume.info.holds_labels = file.holds_labels;
  volume.info.labels = std::move(file.labels);
  if (kind_of(file.scalar) == 'f' || file.enumerated) return volume;

  std::vector<ValueScale> scales = scales_of(file);
  const bool uniform = std::equal(scales.begin() + 1, scales.end(), scales.begin());
  if (uniform && scales[0].slope != 0) {
    volume.info.scale = scales[0];
  } else {
    apply_scales(std::move(scales), volume);
  }
  return volume;
}

uint64_t count_of(std::span<const uint64_t> shape, uint64_t most) {
  uint64_t count = 1;
  for (const uint64_t size : shape) {
    if (__builtin_mul_overflow(count, size, &count) || count > most) {
      fail(Cause::invalid, "a variable is over the limit of {} values", most);
    }
  }
  return count;
}

std::vector<double> as_doubles(Bytes data, Scalar scalar, bool big_endian) {
  std::vector<double> values;
  with_scalar(scalar, [&](auto zero) {
    using Word = std::array<uint8_t, sizeof zero>;
    for (size_t at = 0; at < data.size(); at += sizeof zero) {
      auto word = load<Word>(&data[at]);
      if (big_endian) std::reverse(word.begin(), word.end());
      values.push_back(static_cast<double>(std::bit_cast<decltype(zero)>(word)));
    }
  });
  return values;
}

}  // namespace bvpfs
