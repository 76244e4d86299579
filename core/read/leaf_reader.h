// From the stored bytes of one leaf to its elements: checksums, codecs and differential bases. Thread-safe.
#pragma once

#include <functional>
#include <span>

#include "core/bvp/block_graph.h"
#include "core/error.h"
#include "core/memory_pool.h"

namespace bvpfs {

// The read that gets all the stored bytes of `leaf`.
MemberRead stored_bytes_of(const Block& leaf);

// Checks and decodes at least the first `wanted` bytes of a leaf into `out`, which has room for all of it.
// `stored` is its member's contents, and `base_stored` those of its base, if it has one.
// Returns how many bytes the codecs produced.
uint64_t decode_leaf(const BlockGraph& graph, BlockId id, Bytes stored, Bytes base_stored, MutableBytes out,
                     size_t wanted, MemoryPool& memory);

// Passes a whole leaf to `sink`, in pieces; in bounded memory if it is raw or LZ4S. Blocks, on the network
// too. Damage may show only after the last piece.
void stream_leaf(const BlockGraph& graph, BlockId id, MemoryPool& memory,
                 const std::function<void(Bytes)>& sink);

// Reading a leaf has met `error`. Throws it with the leaf's place, and sees that damaged bytes are not kept.
[[noreturn]] void fail_leaf(const BlockGraph& graph, BlockId id, const Error& error);

// Throws if a raw leaf's member is known to have the wrong size.
void check_raw_size(const Block& leaf, std::optional<uint64_t> size);

}  // namespace bvpfs
