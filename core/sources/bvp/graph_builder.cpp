#include "core/sources/bvp/graph_builder.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/sources/bvp/limits.h"

namespace bvpfs {
namespace {

template <class... Args>
[[noreturn]] void fail_block(BlockId id, fmt::format_string<Args...> message, Args&&... args) {
  fail(Cause::invalid, "blocks[{}]: {}", id, fmt::format(message, std::forward<Args>(args)...));
}

// False if `voxels` is not in whole elements.
bool to_elements(Vec3& voxels, const Format& format) {
  for (int axis = 0; axis < 3; ++axis) {
    if (format.element_voxels[axis] == 1) continue;
    if (voxels[axis] % format.element_voxels[axis] != 0) return false;
    voxels[axis] /= format.element_voxels[axis];
  }
  return true;
}

bool fits(const Vec3& position, const Vec3& size, const Vec3& parent) {
  for (int axis = 0; axis < 3; ++axis) {
    if (position[axis] > parent[axis] || size[axis] > parent[axis] - position[axis]) return false;
  }
  return true;
}

}  // namespace

GraphBuilder::GraphBuilder(BlockTable table, std::vector<Format> formats)
    : table_(std::move(table)), formats_(std::move(formats)), heights_(table_.blocks.size()) {}

const Format& GraphBuilder::add_root(BlockId root, const Format* required) {
  measure(root, 1);
  if (!required && table_.formats[root] == kNone)
    fail_block(root, "neither it nor any block in it has a format");
  const Format& format = required ? *required : formats_[table_.formats[root]];
  settle(root, format);
  return format;
}

// Bottom up: finds bad indexes, cycles and deep nesting, and gives a block with no format that of its parts.
uint16_t GraphBuilder::measure(BlockId id, uint32_t depth) {
  if (heights_[id] == kBeingMeasured) fail_block(id, "is placed inside itself: the blocks form a cycle");
  if (depth + heights_[id] - (heights_[id] > 0) > kMaxNesting) {
    fail_block(id, "is nested past the limit of {} levels", kMaxNesting);
  }
  if (heights_[id] > 0) return heights_[id];
  uint32_t& format = table_.formats[id];
  if (format != kNone && format >= formats_.size()) {
    fail_block(id, "format index {} is out of range: there are {}", format, formats_.size());
  }
  uint16_t below = 0;
  if (table_.blocks[id].index != kNone) {
    heights_[id] = kBeingMeasured;
    for (const Placement& placement : table_.placements[table_.blocks[id].index]) {
      if (placement.block >= heights_.size()) {
        fail_block(id, "placed block index {} is out of range: there are {}", placement.block,
                   heights_.size());
      }
      below = std::max(below, measure(placement.block, depth + 1));
      if (format == kNone) format = table_.formats[placement.block];
    }
  }
  return heights_[id] = below + 1;
}

// Top down: turns voxels into elements, and indexes placements. A settled block has its element_bytes.
void GraphBuilder::settle(BlockId id, const Format& format) {
  Block& block = table_.blocks[id];
  uint32_t& own_format = table_.formats[id];
  if (own_format == kNone) own_format = &format - formats_.data();
  if (&formats_[own_format] != &format && formats_[own_format] != format) {
    fail_block(id, "its format, {}, is not that of the volume it is in, {}", to_string(formats_[own_format]),
               to_string(format));
  }
  if (block.element_bytes != 0) return mark_reused(id);

  const Vec3 voxels = block.size;
  uint64_t bytes = format.element_bytes;
  for (const uint64_t length : voxels) {
    if (length == 0) fail_block(id, "needs \"dimensions\" of at least 1 on each axis");
    if (__builtin_mul_overflow(bytes, length, &bytes) || bytes > kMaxVolumeBytes) {
      fail_block(id, "{} voxels are past the limit of 2^62 bytes", to_string(voxels));
    }
  }
  if (!to_elements(block.size, format)) {
    fail_block(id, "{} is not whole microblocks of {}", to_string(voxels), to_string(format.element_voxels));
  }
  block.element_bytes = format.element_bytes;
  if (block.is_leaf()) return settle_leaf(id, format);
  block.has_holes = true;
  if (block.index != kNone) settle_placements(id, format);
}

void GraphBuilder::settle_leaf(BlockId id, const Format& format) {
  const Block leaf = table_.blocks[id];
  const uint64_t bytes = leaf.layout().bytes();
  if (leaf.encoding != Encoding::raw && leaf.encoding != Encoding::lz4s && bytes > kMaxUnstreamedBlockBytes) {
    fail_block(id, "a {} block is limited to {} MiB", codec_for(leaf.encoding).name,
               kMaxUnstreamedBlockBytes / kMiB);
  }
  if (leaf.base == kNone) return;
  if (leaf.base >= heights_.size() || !table_.blocks[leaf.base].is_leaf() ||
      table_.blocks[leaf.base].base != kNone) {
    fail_block(id, "BVPFS_base must be a block with data and no base of its own");
  }
  if (bytes > kMaxDifferentialBytes)
    fail_block(id, "a differential block is limited to {} MiB", kMaxDifferentialBytes / kMiB);
  add_root(leaf.base, &format);
  if (table_.blocks[leaf.base].size != leaf.size) fail_block(id, "its BVPFS_base has other dimensions");
}

void GraphBuilder::settle_placements(BlockId id, const Format& format) {
  std::vector<Placement> placements = std::move(table_.placements[table_.blocks[id].index]);
  const Vec3 size = table_.blocks[id].size;
  bool overhangs = false;
  for (Placement& placement : placements) {
    settle(placement.block, format);
    if (!to_elements(placement.position, format)) {
      fail_block(id, "block {} is not placed on a microblock boundary", placement.block);
    }
    overhangs |= !fits(placement.position, table_.blocks[placement.block].size, size);
  }
  if (overhangs) refit_overhanging(id, placements);

  uint64_t covered = 0;
  for (Placement& placement : placements) {
    placement.block = unwrapped(placement.block);
    const Block& child = table_.blocks[placement.block];
    if (!child.has_holes) covered += product(child.size);
  }
  table_.blocks[id].has_holes = covered != product(size);
  table_.blocks[id].index = indexes_.size();
  at_place(fmt::format("blocks[{}]", id), [&] {
    indexes_.emplace_back(std::move(placements), size, [&](const Placement& placement) {
      return Box::at(placement.position, table_.blocks[placement.block].size);
    });
  });
}

// The paper's converter reuses a block whenever the bytes are the same, whatever the shape, so at a volume's
// edge one may stick out of its parent. Its bytes are right if read in the shape of its cell, which runs to
// the next placement on each axis. Such a placement gets a twin of the leaf, with that shape.
void GraphBuilder::refit_overhanging(BlockId id, std::vector<Placement>& placements) {
  const Vec3 size = table_.blocks[id].size;
  std::array<std::vector<uint64_t>, 3> cuts;
  for (int axis = 0; axis < 3; ++axis) {
    for (const Placement& placement : placements) cuts[axis].push_back(placement.position[axis]);
    cuts[axis].push_back(size[axis]);
    std::sort(cuts[axis].begin(), cuts[axis].end());
  }
  for (Placement& placement : placements) {
    Block twin = table_.blocks[placement.block];
    const Vec3& position = placement.position;
    if (fits(position, twin.size, size)) continue;
    Vec3 cell{};
    for (int axis = 0; axis < 3 && fits(position, {1, 1, 1}, size); ++axis) {
      cell[axis] = *std::upper_bound(cuts[axis].begin(), cuts[axis].end(), position[axis]) - position[axis];
    }
    const bool shape_is_free = twin.base == kNone && twin.encoding != Encoding::zstd;
    if (!twin.is_leaf() || !shape_is_free || product(cell) != product(twin.size)) {
      fail_block(id, "overhang: block {}, {} at {},{},{}, sticks out of this block's {}", placement.block,
                 to_string(twin.size), position[0], position[1], position[2], to_string(size));
    }
    const auto [entry, is_new] = reshaped_.try_emplace({placement.block, cell});
    twin.size = cell;
    twin.reused = true;
    if (is_new) entry->second = table_.add(twin, table_.formats[placement.block]);
    placement.block = entry->second;
  }
}

// A block that only wraps another of its size would cost each read a step, at each of the places where it is
// used. Requires that the block is settled, so that what it wraps is no wrapper.
BlockId GraphBuilder::unwrapped(BlockId id) const {
  const Block& block = table_.blocks[id];
  if (block.index == kNone) return id;
  const BlockId inner = indexes_[block.index].placements()[0].block;
  return table_.blocks[inner].size == block.size ? inner : id;
}

// Requires that the block is settled.
void GraphBuilder::mark_reused(BlockId id) {
  if (std::exchange(table_.blocks[id].reused, true) || table_.blocks[id].index == kNone) return;
  for (const Placement& placement : indexes_[table_.blocks[id].index].placements())
    mark_reused(placement.block);
}

BlockGraph GraphBuilder::finish() && {
  for (Block& block : table_.blocks) {
    if (block.element_bytes == 0) block = {};  // under no root, so never checked
  }
  return {std::move(table_.blocks), std::move(indexes_)};
}

}  // namespace bvpfs
