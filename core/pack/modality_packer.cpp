#include "core/pack/modality_packer.h"

#include "core/base/checksum.h"
#include "core/codecs/byte_lanes.h"
#include "core/pack/downsample.h"
#include "core/pack/value_range.h"

namespace bvpfs {
namespace {

constexpr uint64_t kMaxReadAheadBytes = 256 * kMiB;
constexpr uint64_t kMaxEncodingBytes = 32 * kMiB;  // in blocks that wait for their turn to be written
constexpr uint64_t kBaseKeyBytes = 64;             // what a differential leaf adds to the manifest, at most

class ModalityPacker {
 public:
  ModalityPacker(PackedModality& modality, const Workshop& workshop)
      : modality_(modality), info_(modality.info), shop_(workshop) {
    for (PackedLevel& packed : modality.levels) {
      const Pitch pitch = Pitch::dense(packed.plan.size, info_.format.element_bytes);
      Level& level = levels_.emplace_back(Level{levels_.size(), packed.plan, packed.leaves, pitch});
      level.slab = shop_.memory.allocate(level.plan.slab_depth * pitch.slice);
      if (shop_.options.differential && info_.frames > 1)
        level.bases.assign(product(level.plan.grid()), kNone);
    }
  }

  void pack(VolumeInput& input) {
    Level& finest = levels_[0];
    const uint64_t frame_depth = finest.plan.size[2];
    const uint64_t all_slices = frame_depth * info_.frames;
    uint64_t slices_read = 0;
    const auto read_into = [&](const Buffer& slab) {
      if (slices_read == all_slices) return;
      const uint64_t depth = finest.depth_at(slices_read % frame_depth);
      input.read_slices(slab.bytes().first(depth * finest.pitch.slice));
      slices_read += depth;
    };

    const bool reads_ahead = finest.slab.size() <= kMaxReadAheadBytes && finest.plan.slab_depth < all_slices;
    Buffer ahead = reads_ahead ? shop_.memory.allocate(finest.slab.size()) : Buffer();
    read_into(finest.slab);
    for (uint64_t done = 0; done < all_slices;) {
      const uint64_t depth = finest.depth_at(finest.z);
      if (reads_ahead) {
        pack_slab(finest, [&] { read_into(ahead); });
        std::swap(finest.slab, ahead);
      } else {
        pack_slab(finest, {});
        read_into(finest.slab);
      }
      done += depth;
      shop_.on_progress(depth * finest.pitch.slice);
    }
    shop_.leaves.flush_levels();
    modality_.info.value_range.reset();
    if (!range_.empty()) modality_.info.value_range = {range_.low, range_.high};
  }

 private:
  struct Level {
    size_t number;
    const LevelPlan& plan;
    std::vector<BlockId>& leaves;
    Pitch pitch;
    Buffer slab;
    uint64_t z = 0;              // where the slab starts in its frame
    uint64_t filled = 0;         // slices that the finer level has put in the slab
    std::vector<BlockId> bases;  // if differential: the last leaf in each cell that has no base itself

    uint64_t depth_at(uint64_t start) const { return std::min(plan.slab_depth, plan.size[2] - start); }
  };

  struct EncodedCell {
    EncodedLeaf whole;
    std::optional<EncodedLeaf> difference;  // if it is smaller
    ValueRange range;
  };

  void pack_slab(Level& level, const std::function<void()>& meanwhile) {
    const LevelPlan& plan = level.plan;
    const uint64_t depth = level.depth_at(level.z);
    const uint64_t layer = plan.grid()[0] * plan.grid()[1];
    const uint64_t first = level.z / plan.block[2] * layer;
    const uint64_t block_bytes = product(plan.block) * info_.format.element_bytes;
    const size_t window =
        std::clamp<uint64_t>(kMaxEncodingBytes / block_bytes, 2, 32 * shop_.executor.cores());

    std::vector<EncodedCell> cells(window);
    shop_.executor.for_each_in_order(
        divide_up(depth, plan.block[2]) * layer, window,
        [&](size_t index) { cells[index % window] = encode_cell(level, first + index); },
        [&](size_t index) { place(level, first + index, std::move(cells[index % window])); }, meanwhile);

    if (level.number + 1 < levels_.size()) halve_into(levels_[level.number + 1], level, depth);
    level.z = (level.z + depth) % plan.size[2];
  }

  EncodedCell encode_cell(const Level& level, uint64_t index) {
    const Box box = level.plan.cell(index).relative_to({0, 0, level.z});
    const BlockLayout layout{box.size(), info_.format.element_bytes};
    Buffer gathered;
    const Bytes voxels = gather(level, box, gathered);

    EncodedCell cell{encode(voxels, layout)};
    if (level.number == 0 && info_.format.type)
      cell.range = ValueRange::of(voxels, info_.format.type->scalar);
    if (!level.bases.empty() && level.bases[index] != kNone) {
      EncodedLeaf difference = encode_difference(voxels, layout, level.bases[index]);
      if (difference.leaf.stored_bytes + kBaseKeyBytes < cell.whole.leaf.stored_bytes) {
        cell.difference = std::move(difference);
      }
    }
    return cell;
  }

  Bytes gather(const Level& level, const Box& box, Buffer& buffer) const {
    const uint32_t element_bytes = info_.format.element_bytes;
    const Vec3 size = box.size();
    const Pitch dense = Pitch::dense(size, element_bytes);
    const uint64_t bytes = dense.slice * size[2];
    const uint8_t* const corner = level.slab.data() + level.pitch.offset(box.low, element_bytes);
    if (dense.slice == level.pitch.slice) return {corner, bytes};

    buffer = shop_.memory.allocate(bytes);
    copy_rows(buffer.data(), dense, corner, level.pitch, {dense.row, size[1], size[2]});
    return {buffer.data(), bytes};
  }

  // What does not shrink is stored raw.
  EncodedLeaf encode(Bytes voxels, const BlockLayout& layout) const {
    EncodedLeaf encoded{{layout.size, modality_.format},
                        shop_.memory.allocate(max_encoded_bytes(voxels.size()))};
    for (const Encoding encoding : {shop_.options.encoding, Encoding::raw}) {
      encoded.leaf.encoding = encoding;
      encoded.leaf.stored_bytes =
          codec_for(encoding).encode(voxels, layout, shop_.options.effort, encoded.buffer.bytes());
      if (encoded.leaf.stored_bytes < voxels.size() || encoding == Encoding::raw) break;
    }
    encoded.leaf.checksum = checksum(encoded.stored());
    return encoded;
  }

  // The base is read back from the output, since a frame may not fit in memory.
  EncodedLeaf encode_difference(Bytes voxels, const BlockLayout& layout, BlockId base) const {
    const EncodedLeaf stored = shop_.leaves.load(base);
    const Buffer changes = shop_.memory.allocate(voxels.size());
    codec_for(stored.leaf.encoding).decode(stored.stored(), layout, changes.bytes(), changes.size());
    combine_bytes(changes.data(), changes.data(), voxels.data(), voxels.size(), std::bit_xor());
    EncodedLeaf encoded = encode(changes.bytes(), layout);
    encoded.leaf.base = base;
    return encoded;
  }

  void place(Level& level, uint64_t index, EncodedCell cell) {
    LeafTable& table = shop_.leaves;
    BlockId id = table.find(cell.whole);
    if (id == kNone && cell.difference) id = table.find(*cell.difference);
    if (id == kNone) id = table.add(cell.difference ? *cell.difference : cell.whole, level.number);
    if (!level.bases.empty() && table.leaf(id).base == kNone) level.bases[index] = id;
    level.leaves.push_back(id);
    range_.include(cell.range);
  }

  void halve_into(Level& coarse, const Level& fine, uint64_t depth) {
    const Reduction reduction = info_.holds_labels ? Reduction::mode : Reduction::mean;
    const uint64_t rows_a_task = divide_up(32 * kKiB, coarse.pitch.row);
    for (uint64_t z = 0; z < depth;) {
      const uint64_t room = coarse.depth_at(coarse.z) - coarse.filled;
      const Vec3 part{fine.plan.size[0], fine.plan.size[1], std::min(depth - z, 2 * room)};
      const uint64_t rows = halved(part)[1] * halved(part)[2];
      shop_.executor.for_each(divide_up(rows, rows_a_task), [&](size_t task) {
        downsample(fine.slab.data() + z * fine.pitch.slice, part, *info_.format.type, reduction,
                   coarse.slab.data() + coarse.filled * coarse.pitch.slice, task * rows_a_task,
                   std::min(rows, (task + 1) * rows_a_task));
      });
      z += part[2];
      coarse.filled += halved(part)[2];
      if (halved(part)[2] == room) {
        pack_slab(coarse, {});
        coarse.filled = 0;
      }
    }
  }

  PackedModality& modality_;
  const VolumeInfo& info_;
  const Workshop& shop_;
  std::vector<Level> levels_;

  ValueRange range_;
};

}  // namespace

void pack_modality(VolumeInput& input, PackedModality& modality, const Workshop& workshop) {
  ModalityPacker(modality, workshop).pack(input);
}

}  // namespace bvpfs
