// Reading blocks for their own sake, as `verify` and `warm` do.
#pragma once

#include <map>

#include "core/engine/pipeline.h"

namespace bvpfs {

struct NeededBlock {
  BlockInfo block;
  Box part;
};

// Each block that the boxes need, once, with the slices of it that they do. By id.
std::vector<NeededBlock> needed_blocks(const BlockSource& source, std::span<const VolumeBox> boxes);

struct CheckOptions {
  bool decodes = true;                              // otherwise only a block that has no checksum is decoded
  std::function<void(uint64_t bytes)> on_progress;  // called on one thread at a time
};

// Checks the blocks on all cores: all of each, unless it is read in place. Returns what is wrong with each
// damaged one, by id. Throws if the source changes or the network fails, which says nothing of the data.
std::map<uint64_t, std::string> find_damage(const BlockSource& source, std::span<const NeededBlock> blocks,
                                            const CheckOptions& options, Pipeline& pipeline,
                                            Executor& executor, MemoryPool& memory);

}  // namespace bvpfs
