#include "core/sources/bvp/bvp_source.h"

#include "core/base/checksum.h"
#include "core/codecs/byte_lanes.h"
#include "core/codecs/lz4s_decode.h"
#include "core/sources/bvp/leaf_walk.h"

namespace bvpfs {
namespace {

MemberRead stored_bytes_of(const Block& leaf) {
  return {leaf.member, std::nullopt, max_encoded_bytes(leaf.layout().bytes())};
}

void check_sum(const Block& leaf, uint64_t found) {
  if (found != leaf.checksum) fail(Cause::invalid, "its data is damaged: the checksum does not match");
}

void check_raw_size(const Block& leaf, std::optional<uint64_t> size) {
  if (size && *size != leaf.layout().bytes())
    fail(Cause::invalid, "its raw data has {} bytes, not {}", *size, leaf.layout().bytes());
}

size_t check_and_decode(const Block& leaf, Bytes stored, MutableBytes out, size_t wanted) {
  if (leaf.has_checksum) check_sum(leaf, checksum(stored));
  return codec_for(leaf.encoding).decode(stored, leaf.layout(), out, wanted);
}

}  // namespace

BvpSource::BvpSource(std::shared_ptr<Store> store, BlockGraph graph)
    : store_(std::move(store)), graph_(std::move(graph)), storage_(graph_.block_count()) {
  for (BlockId id = 0; id < graph_.block_count(); ++id) {
    const Block& leaf = graph_.block(id);
    if (!leaf.is_leaf()) continue;
    const MemberInfo member = store_->info(leaf.member);
    const bool has_remote_base = leaf.base != kNone && store_->info(graph_.block(leaf.base).member).remote;
    storage_[id] = {member.remote || has_remote_base, leaf.has_checksum || member.has_crc, member.seekable};
    is_all_checked_ &= storage_[id].is_checked;
  }
}

BlockInfo BvpSource::describe(BlockId id) const {
  const Block& leaf = graph_.block(id);
  const Storage storage = storage_[id];
  const bool is_raw = leaf.encoding == Encoding::raw && leaf.base == kNone;
  return {.id = id,
          .size = leaf.size,
          .element_bytes = leaf.element_bytes,
          .is_remote = storage.is_remote,
          .is_checked = storage.is_checked,
          .is_linear = is_raw && storage.is_seekable,
          .is_streamable = is_raw || (leaf.encoding == Encoding::lz4s && leaf.base == kNone),
          .is_reused = leaf.reused};
}

void BvpSource::for_each_block(VolumeId volume, const Box& box, const VisitPlaced& visit) const {
  const auto visit_leaf = [&](BlockId id, const Vec3& position) { visit(describe(id), position); };
  graph_.for_each_leaf(volume, box, visit_leaf);
}

bool BvpSource::for_each_needed(std::span<const VolumeBox> boxes, const VisitPart& visit) const {
  LeafWalk walk(graph_);
  return std::ranges::all_of(boxes, [&](const VolumeBox& each) {
    return walk.walk(each.volume, each.box,
                     [&](BlockId id, const Box& part) { return visit(describe(id), part); });
  });
}

LoadPlan BvpSource::plan_check(const BlockInfo& block) const {
  const Block& leaf = graph_.block(block.id);
  return {{stored_bytes_of(leaf)}, block.box(), decoding_scratch_bytes(leaf.encoding, leaf.layout())};
}

LoadPlan BvpSource::plan(const BlockInfo& block, const Box&) const {
  LoadPlan plan = plan_check(block);
  if (const BlockId base = graph_.block(block.id).base; base != kNone) {
    plan.reads.push_back(stored_bytes_of(graph_.block(base)));
    plan.scratch_bytes += block.bytes();
  }
  return plan;
}

// Decoding stops after the part's last slice.
uint64_t BvpSource::decode(const BlockInfo& block, const Box& part, Stored stored, MutableBytes out,
                           MemoryPool& memory) const {
  const Block& leaf = graph_.block(block.id);
  const size_t wanted = part.high[2] * block.pitch().slice;
  const uint64_t decoded = check_and_decode(leaf, stored[0], out, wanted);
  if (leaf.base == kNone) return decoded;

  const Buffer base = memory.allocate(out.size());
  const uint64_t base_decoded = at_place(fmt::format("its base, block {}", leaf.base), [&] {
    return check_and_decode(graph_.block(leaf.base), stored[1], base.bytes(), wanted);
  });
  combine_bytes(out.data(), out.data(), base.data(), wanted, std::bit_xor());
  return decoded + base_decoded;
}

void BvpSource::check(const BlockInfo& block, Stored stored, bool decodes, MemoryPool& memory) const {
  const Block& leaf = graph_.block(block.id);
  if (leaf.has_checksum && checksum(stored[0]) != leaf.checksum)
    fail(Cause::invalid, "the checksum does not match");
  if (!decodes && block.is_checked) return;
  codec_for(leaf.encoding)
      .decode(stored[0], leaf.layout(), memory.allocate(block.bytes()).bytes(), block.bytes());
}

MemberRead BvpSource::linear_read(const BlockInfo& block, const ByteRange& bytes) const {
  const Block& leaf = graph_.block(block.id);
  check_raw_size(leaf, store_->info(leaf.member).size);
  return {leaf.member, bytes};
}

void BvpSource::stream(const BlockInfo& block, MemoryPool&, const std::function<void(Bytes)>& sink) const {
  const Block& leaf = graph_.block(block.id);
  RunningChecksum sum;
  uint64_t stored_bytes = 0;
  std::optional<Lz4sStream> lz4s;
  if (leaf.encoding == Encoding::lz4s) lz4s.emplace(block.bytes(), sink);
  store_->stream(leaf.member, [&](Bytes piece) {
    if (leaf.has_checksum) sum.add(piece);
    stored_bytes += piece.size();
    if (stored_bytes > (lz4s ? max_encoded_bytes(block.bytes()) : block.bytes()))
      fail(Cause::invalid, "its data is longer than the block can be");
    lz4s ? lz4s->feed(piece) : sink(piece);
  });
  if (leaf.has_checksum) check_sum(leaf, sum.value());
  lz4s ? lz4s->finish() : check_raw_size(leaf, stored_bytes);
}

}  // namespace bvpfs
