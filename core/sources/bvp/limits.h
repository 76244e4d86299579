// What an asset may hold at most, for the reader and for pack alike. docs/limits.md lists these.
// kMaxManifestBytes is in core/volume/store.h, since the stores need it too.
#pragma once

#include "core/base/bytes.h"

namespace bvpfs {

constexpr size_t kMaxBlocks = 1 << 24;
constexpr size_t kMaxPlacements = 1 << 25;
constexpr uint32_t kMaxNesting = 1000;
constexpr size_t kMaxModalities = 10'000;
constexpr size_t kMaxFrames = 100'000;
constexpr size_t kMaxLevels = 64;

constexpr uint64_t kMaxVolumeBytes = uint64_t{1} << 62;
constexpr uint64_t kMaxElementBytes = 64 * kKiB;
// Raw and LZ4S blocks of any size are decoded as a stream. Others must fit in memory, so they have a limit.
constexpr uint64_t kMaxUnstreamedBlockBytes = 256 * kMiB;
constexpr uint64_t kMaxDifferentialBytes = 16 * kMiB;

constexpr size_t kMaxJsonDepth = 200;
constexpr size_t kMaxTreeValues = 1 << 22;  // JSON values outside "blocks"
constexpr size_t kMaxFamilyBytes = 64;
// A short manifest can ask for much by using one long chain of frames, or one long list of labels, many
// times.
constexpr uint64_t kMaxRootsBeyondBlocks = 200'000;
constexpr uint64_t kMaxDescriptionBytes = kGiB;

// pack stops at these, which it can count before it reads a voxel, so as to stay within those above.
constexpr uint64_t kMaxPackedBlockUses = 10'000'000;  // also for the size of the manifest
constexpr uint64_t kMaxPackedLabels = 500'000;
static_assert(kMaxPackedBlockUses <= kMaxBlocks && kMaxPackedBlockUses <= kMaxPlacements);
// A label is up to 7 values, and a modality with its format is under 60.
static_assert(7 * kMaxPackedLabels + 60 * kMaxModalities < kMaxTreeValues);

}  // namespace bvpfs
