// The checks behind `bvpfs verify` and `bvpfs warm`.
#pragma once

#include <map>

#include "core/base/memory_pool.h"
#include "core/sources/bvp/asset.h"

namespace bvpfs {

// Each leaf that any level or frame needs, once, however often it is placed. In rising order.
std::vector<BlockId> distinct_leaves(const Asset& asset);

enum class Depth {
  checksum,  // decodes only what has none
  decode,
};

// Reads and checks `leaves` on all cores, and says what is wrong with each damaged one. That includes those
// whose base is damaged. Throws if the source changes or the network fails, which says nothing of the data.
std::map<BlockId, std::string> find_damage(const BlockGraph& graph, const std::vector<BlockId>& leaves,
                                           MemoryPool& memory, Depth depth,
                                           const std::function<void(uint64_t bytes)>& on_progress);

}  // namespace bvpfs
