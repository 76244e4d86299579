// What an asset may hold at most, for the reader and for pack alike. docs/limits.md lists these.
// kMostManifestBytes is in core/store.h, since the stores need it too.
#pragma once

#include "core/bytes.h"

namespace bvpfs {

constexpr size_t kMostBlocks = 1 << 24;
constexpr size_t kMostPlacements = 1 << 25;
constexpr uint32_t kMostNesting = 1000;
constexpr size_t kMostModalities = 10'000;
constexpr size_t kMostFrames = 100'000;
constexpr size_t kMostLevels = 64;

constexpr uint64_t kMostVolumeBytes = uint64_t{1} << 62;
constexpr uint64_t kMostElementBytes = 64 * kKiB;
// Raw and LZ4S blocks of any size are decoded as a stream. Others must fit in memory, so they have a limit.
constexpr uint64_t kMostUnstreamedBlockBytes = 256 * kMiB;
constexpr uint64_t kMostDifferentialBytes = 16 * kMiB;

constexpr size_t kMostJsonDepth = 200;
constexpr size_t kMostTreeValues = 1 << 22;  // JSON values outside "blocks"
constexpr size_t kMostFamilyBytes = 64;
// A short manifest can ask for much by using one long chain of frames, or one long list of labels, many
// times.
constexpr uint64_t kMostRootsBeyondBlocks = 200'000;
constexpr uint64_t kMostDescriptionBytes = kGiB;

// pack stops at these, which it can count before it reads a voxel, so as to stay within those above.
constexpr uint64_t kMostPackedBlockUses = 10'000'000;  // also for the size of the manifest
constexpr uint64_t kMostPackedLabels = 500'000;
static_assert(kMostPackedBlockUses <= kMostBlocks && kMostPackedBlockUses <= kMostPlacements);
// A label is up to 7 values, and a modality with its format is under 60.
static_assert(7 * kMostPackedLabels + 60 * kMostModalities < kMostTreeValues);

}  // namespace bvpfs
