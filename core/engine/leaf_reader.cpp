#include "core/engine/leaf_reader.h"

#include "core/base/checksum.h"
#include "core/base/error.h"
#include "core/codecs/lz4s_decode.h"

namespace bvpfs {
namespace {

void check_sum(const Block& leaf, uint64_t found) {
  if (found != leaf.checksum) fail(Cause::invalid, "its data is damaged: the checksum does not match");
}

size_t check_and_decode(const Block& leaf, Bytes stored, MutableBytes out, size_t wanted) {
  if (leaf.has_checksum) check_sum(leaf, checksum(stored));
  return codec_for(leaf.encoding).decode(stored, leaf.layout(), out, wanted);
}

}  // namespace

MemberRead stored_bytes_of(const Block& leaf) {
  return {leaf.member, std::nullopt, max_encoded_bytes(leaf.layout().bytes())};
}

MemberRead stored_bytes_for(const BlockGraph& graph, BlockId id, const Box& part) {
  const Block& leaf = graph.block(id);
  const MemberInfo member = graph.store().info(leaf.member);
  if (leaf.layout().bytes() <= kSmallLeafBytes || !lies_linear(leaf, member) || is_checked(leaf, member))
    return stored_bytes_of(leaf);
  const uint64_t slice = Pitch::dense(leaf.size, leaf.element_bytes).slice;
  return {leaf.member, ByteRange{part.low[2] * slice, part.size()[2] * slice}};
}

bool is_all_checked(const BlockGraph& graph) {
  for (BlockId id = 0; id < graph.block_count(); ++id) {
    const Block& block = graph.block(id);
    if (block.is_leaf() && !block.has_checksum && !graph.store().info(block.member).has_crc) return false;
  }
  return true;
}

void invalidate_leaf(const BlockGraph& graph, BlockId id) {
  const Block& leaf = graph.block(id);
  graph.store().invalidate(leaf.member);
  if (leaf.base != kNone) graph.store().invalidate(graph.block(leaf.base).member);
}

void fail_leaf(const BlockGraph& graph, BlockId id, const Error& met) {
  Store& store = graph.store();
  if (met.cause() == Cause::invalid) invalidate_leaf(graph, id);
  const Error error = store.explain(met);
  // The store's own errors start with a file, which for an archive is the store's name again, perhaps in
  // full.
  const std::string place = store.name() + ": ";
  std::string_view cause = error.what();
  const std::string_view file = cause.substr(0, cause.find(": ") + 2);
  if (file == place || file.ends_with('/' + place)) cause.remove_prefix(file.size());
  fail(error.cause(), "{}block {}: {}", place, id, cause);
}

void check_raw_size(const Block& leaf, std::optional<uint64_t> size) {
  if (size && *size != leaf.layout().bytes()) {
    fail(Cause::invalid, "its raw data has {} bytes, not {}", *size, leaf.layout().bytes());
  }
}

uint64_t decode_leaf(const BlockGraph& graph, BlockId id, Bytes stored, Bytes base_stored, MutableBytes out,
                     size_t wanted, MemoryPool& memory) {
  const Block& leaf = graph.block(id);
  const uint64_t decoded = check_and_decode(leaf, stored, out, wanted);
  if (leaf.base == kNone) return decoded;

  const Buffer base = memory.allocate(out.size());
  const uint64_t base_decoded = at_place(fmt::format("its base, block {}", leaf.base), [&] {
    return check_and_decode(graph.block(leaf.base), base_stored, base.bytes(), wanted);
  });
  size_t done = 0;
  for (; done + 8 <= wanted; done += 8)
    store(&out[done], load<uint64_t>(&out[done]) ^ load<uint64_t>(base.data() + done));
  for (; done < wanted; ++done) out[done] ^= base.data()[done];
  return decoded + base_decoded;
}

void stream_leaf(const BlockGraph& graph, BlockId id, MemoryPool& memory,
                 const std::function<void(Bytes)>& sink) {
  const Block& leaf = graph.block(id);
  const uint64_t bytes = leaf.layout().bytes();
  Store& store = graph.store();
  if (leaf.base != kNone || (leaf.encoding != Encoding::raw && leaf.encoding != Encoding::lz4s)) {
    const SharedBytes stored = store.read(stored_bytes_of(leaf));
    const SharedBytes base =
        leaf.base == kNone ? SharedBytes() : store.read(stored_bytes_of(graph.block(leaf.base)));
    const Buffer out = memory.allocate(bytes);
    decode_leaf(graph, id, stored.bytes, base.bytes, out.bytes(), bytes, memory);
    return sink(out.bytes());
  }

  RunningChecksum sum;
  uint64_t stored_bytes = 0;
  std::optional<Lz4sStream> lz4s;
  if (leaf.encoding == Encoding::lz4s) lz4s.emplace(bytes, sink);
  store.stream(leaf.member, [&](Bytes piece) {
    if (leaf.has_checksum) sum.add(piece);
    stored_bytes += piece.size();
    if (stored_bytes > (lz4s ? max_encoded_bytes(bytes) : bytes)) {
      fail(Cause::invalid, "its data is longer than the block can be");
    }
    lz4s ? lz4s->feed(piece) : sink(piece);
  });
  if (leaf.has_checksum) check_sum(leaf, sum.value());
  lz4s ? lz4s->finish() : check_raw_size(leaf, stored_bytes);
}

}  // namespace bvpfs
