#include "core/read/linear_leaves.h"

#include "core/error.h"
#include "core/read/leaf_reader.h"
#include "core/read/share_out.h"

namespace bvpfs {
namespace {

constexpr uint64_t kRowsWorthAThread = 1024;

// Whether the member is the elements themselves, in a place where parts can be read.
bool lies_linear(const Block& leaf, const MemberInfo& member) {
  return leaf.encoding == Encoding::raw && leaf.base == kNone && member.seekable;
}

}  // namespace

LinearLeaves::LinearLeaves(MemoryPool& memory, Statistics& statistics)
    : memory_(memory),
      statistics_(statistics),
      giant_bytes_(std::clamp(memory.limit() / 16, 16 * kMiB, 128 * kMiB)) {}

Access LinearLeaves::access_large(const BlockGraph& graph, BlockId id) const {
  const Block& leaf = graph.block(id);
  const MemberInfo member = graph.store().info(leaf.member);
  const Access in_place = member.remote ? Access::remote_parts : Access::local_parts;
  if (lies_linear(leaf, member) && !leaf.has_checksum && !member.has_crc) return in_place;
  if (leaf.layout().bytes() <= giant_bytes_) return Access::decode;

  const std::lock_guard lock(mutex_);
  const auto giant = giants_.find(&leaf);
  if (giant == giants_.end() || !giant->second.is_ready) return Access::unprepared;
  return giant->second.spill_offset ? Access::local_parts : in_place;
}

void LinearLeaves::prepare(const BlockGraph& graph, BlockId id,
                           std::function<void(std::exception_ptr)> done) {
  std::unique_lock lock(mutex_);
  Giant& giant = giants_[&graph.block(id)];
  if (giant.is_ready) {
    lock.unlock();
    return done(nullptr);
  }
  giant.waiting.push_back(std::move(done));
  if (giant.waiting.size() > 1) return;

  threads_.post(Urgency::demand, [this, &graph, id, &giant] {
    std::exception_ptr error;
    try {
      pass_over(graph, id);
    } catch (...) {
      error = std::current_exception();
    }
    std::unique_lock relock(mutex_);
    giant.is_ready = !error;
    const auto waiting = std::exchange(giant.waiting, {});
    relock.unlock();
    for (const auto& waiter : waiting) waiter(error);
  });
}

void LinearLeaves::pass_over(const BlockGraph& graph, BlockId id) {
  const Block& leaf = graph.block(id);
  if (!lies_linear(leaf, graph.store().info(leaf.member))) {
    const std::lock_guard lock(mutex_);
    if (spill_.descriptor() < 0) spill_ = File::temporary();
    std::optional<uint64_t>& place = giants_[&leaf].spill_offset;
    if (!place) place = std::exchange(spill_bytes_, spill_bytes_ + leaf.layout().bytes());
  }
  std::optional<uint64_t> offset = spill_offset(leaf);
  stream_leaf(graph, id, memory_, [&](Bytes piece) {
    if (stopping_) fail(Cause::io, "shutting down");
    if (!offset) return;
    spill_.write_at(*offset, piece);
    *offset += piece.size();
    statistics_.bytes_decoded += piece.size();
  });
}

std::optional<uint64_t> LinearLeaves::spill_offset(const Block& leaf) const {
  const std::lock_guard lock(mutex_);
  const auto giant = giants_.find(&leaf);
  return giant == giants_.end() ? std::nullopt : giant->second.spill_offset;
}

void LinearLeaves::read(const BlockGraph& graph, BlockId id, const Box& part, uint8_t* to,
                        Pitch to_pitch) const {
  const Block& leaf = graph.block(id);
  const std::optional<uint64_t> spilled = spill_offset(leaf);
  if (!spilled) check_raw_size(leaf, graph.store().info(leaf.member).size);

  const Pitch pitch = Pitch::dense(leaf.size, leaf.element_bytes);
  const Vec3 size = part.size();
  const uint64_t row_bytes = size[0] * leaf.element_bytes;
  // Up to about a page, reading the gaps between rows is cheaper than a call for each row.
  const bool reads_gaps = pitch.row - row_bytes <= 4 * kKiB;
  const bool is_direct = size[1] == 1 || (row_bytes == pitch.row && row_bytes == to_pitch.row);
  const uint64_t band =
      is_direct ? size[1] : std::clamp<uint64_t>(reads_gaps ? 256 * kKiB / pitch.row : 1, 1, size[1]);

  const auto read_slice = [&](uint64_t z) {
    const Buffer scratch = is_direct || band == 1 ? Buffer() : memory_.allocate(band * pitch.row);
    for (uint64_t y = 0; y < size[1]; y += band) {
      const uint64_t rows = std::min(band, size[1] - y);
      const uint64_t offset = pitch.offset(part.low + Vec3{0, y, z}, leaf.element_bytes);
      uint8_t* const target = to + to_pitch.offset({0, y, z}, 0);
      const MutableBytes span(scratch.data() ? scratch.data() : target, (rows - 1) * pitch.row + row_bytes);
      if (spilled) {
        spill_.read_at(*spilled + offset, span);
      } else {
        graph.store().read_into(leaf.member, offset, span);
      }
      if (scratch.data()) copy_rows(target, to_pitch, scratch.data(), pitch, {row_bytes, rows, 1});
    }
  };
  // A cube's slices lie far apart, so reading them side by side also keeps a disk's queue full.
  if (size[1] * size[2] >= kRowsWorthAThread) return share_out(threads_, size[2], read_slice);
  for (uint64_t z = 0; z < size[2]; ++z) read_slice(z);
}

}  // namespace bvpfs
