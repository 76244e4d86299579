// From the stored bytes of one leaf to its elements: checksums, codecs and differential bases. Thread-safe.
#pragma once

#include <functional>
#include <span>

#include "core/base/error.h"
#include "core/base/memory_pool.h"
#include "core/sources/bvp/block_graph.h"

namespace bvpfs {

// The read that gets all the stored bytes of `leaf`.
MemberRead stored_bytes_of(const Block& leaf);

// The least that `part` of a leaf needs: whole slices of one that is read in place, and all of any other.
MemberRead stored_bytes_for(const BlockGraph& graph, BlockId id, const Box& part);

// Below this, a read call for each part costs more than keeping the leaf.
constexpr uint64_t kSmallLeafBytes = kMiB;

// Whether the member is the elements themselves, in a place where parts can be read.
inline bool lies_linear(const Block& leaf, const MemberInfo& member) {
  return leaf.encoding == Encoding::raw && leaf.base == kNone && member.seekable;
}

inline bool is_checked(const Block& leaf, const MemberInfo& member) {
  return leaf.has_checksum || member.has_crc;
}

bool is_all_checked(const BlockGraph& graph);

// Checks and decodes at least the first `wanted` bytes of a leaf into `out`, which has room for all of it.
// `stored` is its member's contents, and `base_stored` those of its base, if it has one.
// Returns how many bytes the codecs produced.
uint64_t decode_leaf(const BlockGraph& graph, BlockId id, Bytes stored, Bytes base_stored, MutableBytes out,
                     size_t wanted, MemoryPool& memory);

// Passes a whole leaf to `sink`, in pieces; in bounded memory if it is raw or LZ4S. Blocks, on the network
// too. Damage may show only after the last piece.
void stream_leaf(const BlockGraph& graph, BlockId id, MemoryPool& memory,
                 const std::function<void(Bytes)>& sink);

// Sees that no copy of its stored bytes is kept.
void invalidate_leaf(const BlockGraph& graph, BlockId id);

// Reading a leaf has `met` an error. Throws it with the leaf's place, and sees that damaged bytes are not
// kept.
[[noreturn]] void fail_leaf(const BlockGraph& graph, BlockId id, const Error& met);

// Throws if a raw leaf's member is known to have the wrong size.
void check_raw_size(const Block& leaf, std::optional<uint64_t> size);

}  // namespace bvpfs
