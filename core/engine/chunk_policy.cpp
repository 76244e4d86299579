#include "core/engine/chunk_policy.h"

#include <bit>
#include <cmath>

namespace bvpfs {
namespace {

constexpr uint64_t kWholeBlocks = uint64_t{1} << 32;
constexpr uint64_t kDefaultFixedCube = 16;
constexpr uint64_t kMaxCubeBytes = kMiB;
constexpr uint64_t kMinCubeEdge = 4;
constexpr uint64_t kBandBytes = 64 * kKiB;
constexpr uint64_t kNeverCutBytes = 512;
constexpr unsigned kLoadsPerDecision = 32;

// The bytes in the chunks of `edge` that the sweeping plane can meet at once.
double layer_bytes(const Volume& volume, const Sweep& sweep, uint64_t edge) {
  Real3 length;
  for (int axis = 0; axis < 3; ++axis) {
    length[axis] = static_cast<double>(std::min(sweep.region.size()[axis] + edge - 1, volume.size()[axis]));
  }
  // The plane's area is at most that of a face over the cosine between them; a cube is |n|_1 edges thick.
  double area = INFINITY;
  double thickness = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const double cosine = std::abs(sweep.normal[axis]);
    if (cosine > 0) area = std::min(area, length[(axis + 1) % 3] * length[(axis + 2) % 3] / cosine);
    thickness += cosine * static_cast<double>(edge);
  }
  return std::min(area * thickness, length[0] * length[1] * length[2]) * volume.element_bytes();
}

}  // namespace

ChunkPolicy::ChunkPolicy(const Volume& volume, const ReaderOptions& options, uint64_t budget)
    : volume_(volume),
      chunking_(options.chunking),
      edge_(options.fixed_edge > 0 ? options.fixed_edge : kWholeBlocks) {
  declare({{{}, volume.size()}}, budget);
}

void ChunkPolicy::declare(const Sweep& sweep, uint64_t budget) {
  if (chunking_ == Chunking::fixed) return;
  uint64_t fits = 1;
  for (uint64_t step = kWholeBlocks / 4; step > 0; step /= 2) {
    if (layer_bytes(volume_, sweep, fits + step) <= kLayerShare * static_cast<double>(budget)) fits += step;
  }
  const Lock lock(mutex_);
  edge_ = fits;
  loads_ = thrashing_ = tight_ = roomy_ = 0;
}

Vec3 ChunkPolicy::cell(const BlockInfo& block, Access access, bool in_rows, uint64_t edge) const {
  const Vec3& size = block.size;
  if (access == Access::decode) {
    if (edge >= size[2] || block.bytes() <= kNeverCutBytes) return size;
    return {size[0], size[1], divide_up(size[2], divide_up(size[2], edge))};  // equal parts
  }
  // A cube is many ranges, so anything that may come over the network is cut into contiguous bands.
  if (in_rows || access != Access::local_parts) {
    const uint64_t elements = divide_up(kBandBytes, block.element_bytes);
    return {std::min(size[0], elements), std::clamp<uint64_t>(elements / size[0], 1, size[1]), 1};
  }
  uint64_t side = edge == kWholeBlocks ? kDefaultFixedCube : edge;
  if (chunking_ != Chunking::fixed) {
    side = std::bit_floor(std::clamp<uint64_t>(side, kMinCubeEdge, 1024));
    while (side > 1 && side * side * side * block.element_bytes > kMaxCubeBytes) side /= 2;
  }
  return {std::min(size[0], side), std::min(size[1], side), std::min(size[2], side)};
}

std::optional<Vec3> ChunkPolicy::last_cell() const {
  const Lock lock(mutex_);
  return last_cell_;
}

void ChunkPolicy::observe(std::span<const Miss> misses, uint64_t budget) {
  if (misses.empty()) return;
  const Lock lock(mutex_);
  for (const Miss& miss : misses) observe(miss, budget);
}

void ChunkPolicy::observe(const Miss& miss, uint64_t budget) {
  const ChunkSpec& chunk = miss.piece->spec;
  const Vec3& cell = miss.piece->cell;
  if (!last_cell_ || product(cell) > product(*last_cell_) || loads_ == 0) last_cell_ = cell;
  const bool follows_edge = chunk.access == Access::decode || cell[2] > 1;
  if (chunking_ != Chunking::adaptive || !follows_edge) return;

  bytes_until_doubling_ -= std::min(bytes_until_doubling_, chunk.bytes());
  // Chunks of twice the edge would have fitted.
  const bool is_roomy =
      miss.working_set && 2 * *miss.working_set <= kLayerShare * static_cast<double>(budget);
  // Chunks left from before a halving were pushed out by the larger shape, and are no reason for another. And
  // a reader that wants a block's other slices at once gains nothing from fewer; it would only decode more
  // often.
  if (miss.wasted_load >= halved_at_ && !(is_roomy && chunk.access == Access::decode)) {
    ++thrashing_;
  } else if (miss.working_set) {
    ++(is_roomy ? roomy_ : tight_);
  }
  if (++loads_ < kLoadsPerDecision) return;

  // A change makes every cached chunk of the old shape useless, so it takes clear evidence. New shapes have
  // no history, which holds off the next change for a whole layer; a doubling that fails waits longer still.
  if (2 * thrashing_ >= loads_ && 4 * roomy_ < loads_ && cell[2] > 1) {
    edge_ = std::min(edge(), divide_up(cell[2], 2));
    halved_at_ = miss.now;
    if (std::exchange(has_just_doubled_, false)) {
      bytes_until_doubling_ = budget << std::min(++failed_doublings_ + 2, 12U);
    }
  } else if (4 * roomy_ >= loads_ && roomy_ >= 4 * tight_ && thrashing_ == 0 && bytes_until_doubling_ == 0) {
    halved_at_ = 0;
    edge_ = std::max(edge(), 2 * cell[2]);
    has_just_doubled_ = true;
  }
  loads_ = thrashing_ = tight_ = roomy_ = 0;
}

}  // namespace bvpfs
