#include "core/pack/plan.h"

#include <cmath>

#include "core/base/error.h"
#include "core/base/memory_governor.h"
#include "core/base/text.h"
#include "core/pack/downsample.h"
#include "core/sources/bvp/limits.h"

namespace bvpfs {
namespace {

constexpr uint64_t kThumbnailEdge = 32;

Vec3 at_most(const Vec3& size, const Vec3& limit) {
  return Box{{}, size}.intersect({{}, limit}).high;
}

void check_limits(const VolumeInfo& info) {
  double bytes = static_cast<double>(info.frames) * info.format.element_bytes;
  for (const uint64_t extent : info.elements()) bytes *= static_cast<double>(extent);
  if (bytes == 0) fail(Cause::invalid, "the volume is empty");
  if (bytes >= static_cast<double>(kMaxVolumeBytes))
    fail(Cause::invalid, "the volume is over the limit of 2^62 bytes");
  if (info.format.element_bytes > kMaxElementBytes) {
    fail(Cause::invalid, "a voxel of {} has {} bytes, over the limit of {}", to_string(info.format),
         info.format.element_bytes, kMaxElementBytes);
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (std::isfinite(info.geometry.spacing[axis] * 2 * static_cast<double>(info.dimensions[axis]))) continue;
    fail(Cause::invalid, "a spacing of {} mm is too large; give another with --spacing",
         info.geometry.spacing[axis]);
  }
  if (info.frames > kMaxFrames)
    fail(Cause::invalid, "{} frames are over the limit of {}", info.frames, kMaxFrames);
}

Vec3 chosen_block(const Vec3& voxels, const Format& format) {
  Vec3 elements;
  for (int axis = 0; axis < 3; ++axis) {
    if (voxels[axis] % format.element_voxels[axis] != 0) {
      fail(Cause::usage, "--block must be a multiple of {} for {}", to_string(format.element_voxels),
           to_string(format));
    }
    elements[axis] = voxels[axis] / format.element_voxels[axis];
  }
  return elements;
}

void check_block(const Vec3& block, const VolumeInfo& info, const PackOptions& options) {
  const uint64_t bytes = product(block) * info.format.element_bytes;
  const auto limit = [&](uint64_t most, std::string_view option) {
    if (bytes <= most) return;
    fail(Cause::usage, "blocks of {} are over the limit of {} for {}; choose a smaller --block",
         format_size(bytes), format_size(most), option);
  };
  if (options.differential && info.frames > 1) limit(kMaxDifferentialBytes, "--differential");
  const Codec& codec = codec_for(options.encoding);
  if (!codec.extension.empty()) limit(kMaxUnstreamedBlockBytes, codec.name);
}

// Thin layers are taken several at a time, so that every thread has work.
uint64_t slab_depth(const LevelPlan& level, uint32_t element_bytes, bool in_pairs) {
  const uint64_t slice = Pitch::dense(level.size, element_bytes).slice;
  const uint64_t step = level.block[2] * (in_pairs && level.block[2] % 2 != 0 ? 2 : 1);
  const uint64_t depth = std::min(round_up(divide_up(4 * kMiB, slice), step), level.size[2]);
  if (depth * slice > system_memory().total / 3) {
    fail(Cause::invalid, "{} slices at a time take {}, over a third of the memory; choose a thinner --block",
         depth, format_size(depth * slice));
  }
  return depth;
}

}  // namespace

Vec3 default_block_shape(const Vec3& size, uint32_t element_bytes, uint64_t total_bytes,
                         uint64_t max_slab_bytes) {
  // The kernel reads whole pages, so up to a page of length in x costs a mount's readers nothing, while
  // height and depth do. Blocks of full width are also served from the cache with no copy.
  constexpr uint64_t kPage = 4 * kKiB;
  constexpr uint64_t kFewBlocks = 16 * 1024;  // up to twice this, which is a manifest of 5 MB
  const uint64_t min_bytes = total_bytes < 256 * kMiB ? 64 * kKiB : 128 * kKiB;
  const uint64_t max_bytes = std::clamp(std::bit_floor(total_bytes / kFewBlocks), min_bytes, 4 * kMiB);
  const uint64_t max_depth = max_slab_bytes / Pitch::dense(size, element_bytes).slice;

  // Equal parts of a row, each from one page to two.
  Vec3 shape{divide_up(size[0], std::clamp<uint64_t>(size[0] * element_bytes / kPage, 1, size[0])), 1, 1};
  while (true) {
    const bool can_deepen = shape[2] < size[2] && 2 * shape[2] <= max_depth;
    const int axis = shape[1] < size[1] && (shape[1] <= shape[2] || !can_deepen) ? 1 : can_deepen ? 2 : 0;
    Vec3 grown = shape;
    grown[axis] = std::min(2 * shape[axis], size[axis]);
    if (grown == shape || product(grown) * element_bytes > max_bytes) return shape;
    shape = grown;
  }
}

std::vector<LevelPlan> plan_levels(const VolumeInfo& info, const PackOptions& options) {
  check_limits(info);
  if (!info.format.type && options.levels.value_or(1) > 1) {
    fail(Cause::usage, "{} voxels cannot be averaged into levels; {}", to_string(info.format),
         info.format.family == "mono" ? "say what they are with --type" : "use --levels 1");
  }
  const uint32_t element_bytes = info.format.element_bytes;
  std::vector<LevelPlan> levels;
  for (Vec3 size = info.elements();; size = halved(size)) {
    const uint64_t edge = *std::max_element(size.begin(), size.end());
    const bool is_last = options.levels ? levels.size() + 1 == *options.levels || edge == 1
                                        : edge <= kThumbnailEdge || !info.format.type;
    const uint64_t max_slab_bytes = (levels.empty() ? 256 : 64) * kMiB;  // all levels hold theirs at once
    LevelPlan level{size};
    level.block = options.block
                      ? at_most(chosen_block(*options.block, info.format), size)
                      : default_block_shape(size, element_bytes, product(size) * element_bytes * info.frames,
                                            max_slab_bytes);
    check_block(level.block, info, options);
    level.slab_depth = slab_depth(level, element_bytes, !is_last);
    levels.push_back(level);
    if (is_last) return levels;
  }
}

}  // namespace bvpfs
