#include "core/imports/stored_volume.h"

#include <sys/mman.h>

#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/volume/world.h"

namespace bvpfs {
namespace {

constexpr uint64_t kMaxBytes = uint64_t{1} << 60;

using AxisNumbers = std::array<uint64_t, 5>;  // indexed by Axis

AxisNumbers sizes_of(const VolumeInfo& info) {
  const Vec3& size = info.dimensions;
  return {info.format.type->components, size[0], size[1], size[2], info.frames};
}

// The distance in scalars between neighbours along each axis; 0 where there are none.
AxisNumbers strides_of(const AxisNumbers& sizes, const AxisOrder& order) {
  AxisNumbers strides{};
  uint64_t stride = 1;
  for (const Axis axis : order) {
    const auto index = static_cast<size_t>(axis);
    if (sizes[index] > 1) strides[index] = stride;
    stride *= sizes[index];
  }
  return strides;
}

template <size_t kBytes>
void reverse_each(MutableBytes data) {
  for (size_t at = 0; at < data.size(); at += kBytes) std::reverse(&data[at], &data[at] + kBytes);
}

// A mapped temporary copy of a volume, from which slices can be gathered whatever the order of its axes.
class Spool {
 public:
  Spool(ByteSource& data, uint64_t bytes) : bytes_(bytes) {
    File file = File::temporary();
    std::vector<uint8_t> piece;
    for (uint64_t left = bytes; left > 0; left -= piece.size()) {
      piece.resize(std::min(left, kMiB));
      data.read_exactly(piece);
      file.write(piece);
    }
    mapping_ = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file.descriptor(), 0);
    if (mapping_ == MAP_FAILED) fail_errno(file.name());
  }
  Spool(const Spool&) = delete;
  ~Spool() { munmap(mapping_, bytes_); }

  // Slices are counted through all frames. Taking a row of every slice in turn keeps the reads close
  // together.
  template <class Value>
  void gather(const AxisNumbers& sizes, const AxisNumbers& strides, uint64_t first, MutableBytes out) const {
    const uint64_t row_bytes = sizes[0] * sizes[1] * sizeof(Value);
    const uint64_t count = out.size() / (row_bytes * sizes[2]);
    for (uint64_t y = 0; y < sizes[2]; ++y) {
      for (uint64_t slice = first; slice < first + count; ++slice) {
        const Value* row = static_cast<const Value*>(mapping_) + y * strides[2] +
                           slice % sizes[3] * strides[3] + slice / sizes[3] * strides[4];
        uint8_t* to = &out[((slice - first) * sizes[2] + y) * row_bytes];
        for (uint64_t x = 0; x < sizes[1]; ++x) {
          for (uint64_t component = 0; component < sizes[0]; ++component, to += sizeof(Value)) {
            std::memcpy(to, row + x * strides[1] + component * strides[0], sizeof(Value));
          }
        }
      }
    }
  }

 private:
  uint64_t bytes_;
  void* mapping_;
};

class StoredInput final : public VolumeInput {
 public:
  StoredInput(StoredVolume volume, std::string place)
      : volume_(std::move(volume)), place_(std::move(place)) {}

  const VolumeInfo& info() const override { return volume_.info; }

  void read_slices(MutableBytes slices) override {
    at_place(place_, [&] {
      read_in_order(slices);
      position_ += slices.size();
      if (position_ == info().bytes()) finish();
    });
    with_scalar(info().format.type->scalar, [&](auto value) {
      if (volume_.big_endian) reverse_each<sizeof value>(slices);
    });
  }

 private:
  void read_in_order(MutableBytes slices) {
    const AxisNumbers sizes = sizes_of(info());
    const AxisNumbers strides = strides_of(sizes, volume_.order);
    if (strides == strides_of(sizes, kRawOrder)) return volume_.data->read_exactly(slices);

    if (!spool_) spool_.emplace(*volume_.data, info().bytes());
    const uint64_t first = position_ / (info().frame_bytes() / info().dimensions[2]);
    with_scalar(info().format.type->scalar,
                [&](auto value) { spool_->gather<decltype(value)>(sizes, strides, first, slices); });
  }

  void finish() {
    uint8_t extra[1];
    if (volume_.ends_with_data && volume_.data->read(extra) > 0) {
      fail(Cause::invalid, "the data goes on after the {} bytes of {} {}; check --dims and --type", position_,
           to_string(info().dimensions), to_string(info().format));
    }
    volume_.data->finish();
  }

  StoredVolume volume_;
  const std::string place_;
  uint64_t position_ = 0;
  std::optional<Spool> spool_;
};

void check_geometry(const Geometry& geometry) {
  for (int axis = 0; axis < 3; ++axis) {
    if (!(geometry.spacing[axis] > 0) || !std::isfinite(geometry.spacing[axis])) {
      fail(Cause::invalid, "the spacing along {} is {}; give a positive one with --spacing", "xyz"[axis],
           geometry.spacing[axis]);
    }
    if (!std::isfinite(geometry.origin[axis])) fail(Cause::invalid, "the origin is not a finite position");
  }
  if (!spans_volume(geometry)) fail(Cause::invalid, "the directions of the axes do not span a volume");
}

}  // namespace

uint64_t checked_bytes(const VolumeInfo& info) {
  uint64_t bytes = size_of(info.format.type->scalar);
  for (const uint64_t size : sizes_of(info)) {
    if (size == 0) fail(Cause::invalid, "the volume is empty: an axis has length 0");
    if (size > kMaxBytes / bytes) {
      fail(Cause::invalid, "the stated size is over the limit of {}", format_size(kMaxBytes));
    }
    bytes *= size;
  }
  return bytes;
}

void set_axes(StoredVolume& volume, Scalar scalar, const std::vector<StoredAxis>& axes) {
  AxisNumbers sizes{1, 1, 1, 1, 1};
  std::vector<Axis> order;
  const auto add = [&](Axis axis) {
    const bool is_new = std::find(order.begin(), order.end(), axis) == order.end();
    if (is_new) order.push_back(axis);
    return is_new;
  };
  for (const StoredAxis& stored : axes) {
    if (stored.size == 1) continue;
    if (!add(stored.axis)) fail(Cause::invalid, "it has more axes than space, time and one of components");
    sizes[static_cast<size_t>(stored.axis)] = stored.size;
  }
  for (const Axis axis : kRawOrder) add(axis);
  std::copy(order.begin(), order.end(), volume.order.begin());

  if (sizes[0] > UINT16_MAX)
    fail(Cause::invalid, "a voxel has {} components, over the limit of {}", sizes[0], UINT16_MAX);
  volume.info.format = Format::mono({scalar, static_cast<uint32_t>(sizes[0])});
  volume.info.dimensions = {sizes[1], sizes[2], sizes[3]};
  volume.info.frames = sizes[4];
  checked_bytes(volume.info);
}

std::unique_ptr<VolumeInput> as_input(StoredVolume volume, const std::string& place) {
  VolumeInfo& info = volume.info;
  if (checked_bytes(info) > volume.data->max_left()) {
    fail(Cause::invalid, "the file is truncated: it is too short for the {} bytes of {} {}", info.bytes(),
         to_string(info.dimensions), to_string(info.format));
  }
  check_geometry(info.geometry);
  if (info.scale == ValueScale{}) info.scale.reset();
  if (const auto& scale = info.scale) {
    if (scale->slope == 0 || !std::isfinite(scale->slope) || !std::isfinite(scale->intercept)) {
      fail(Cause::invalid, "values cannot be scaled by {} and moved by {}", scale->slope, scale->intercept);
    }
  }
  const double seconds = info.frame_seconds.value_or(0);
  if (info.frames == 1 || !(seconds > 0) || !std::isfinite(seconds)) info.frame_seconds.reset();
  return std::make_unique<StoredInput>(std::move(volume), place);
}

}  // namespace bvpfs
