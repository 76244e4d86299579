#include "core/engine/chunk_policy.h"

#include <bit>
#include <cmath>

namespace bvpfs {
namespace {

constexpr uint64_t kWholeLeaves = uint64_t{1} << 32;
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
      edge_(options.fixed_edge > 0 ? options.fixed_edge : kWholeLeaves) {
  declare({{{}, volume.size()}}, budget);
}

void ChunkPolicy::declare(const Sweep& sweep, uint64_t budget) {
  if (chunking_ == Chunking::fixed) return;
  uint64_t fits = 1;
  for (uint64_t step = kWholeLeaves / 4; step > 0; step /= 2) {
    if (layer_bytes(volume_, sweep, fits + step) <= kLayerShare * static_cast<double>(budget)) fits += step;
  }
  edge_ = fits;
  loads_ = thrashing_ = tight_ = roomy_ = 0;
}

Vec3 ChunkPolicy::cell(const Block& leaf, Access access, bool in_rows, uint64_t edge) const {
  const Vec3& size = leaf.size;
  if (access == Access::decode) {
    if (edge >= size[2] || leaf.layout().bytes() <= kNeverCutBytes) return size;
    return {size[0], size[1], divide_up(size[2], divide_up(size[2], edge))};  // equal parts
  }
  // A cube is many ranges, so anything that may come over the network is cut into contiguous bands.
  if (in_rows || access != Access::local_parts) {
    const uint64_t elements = divide_up(kBandBytes, leaf.element_bytes);
    return {std::min(size[0], elements), std::clamp<uint64_t>(elements / size[0], 1, size[1]), 1};
  }
  uint64_t side = edge == kWholeLeaves ? kDefaultFixedCube : edge;
  if (chunking_ != Chunking::fixed) {
    side = std::bit_floor(std::clamp<uint64_t>(side, kMinCubeEdge, 1024));
    while (side > 1 && side * side * side * leaf.element_bytes > kMaxCubeBytes) side /= 2;
  }
  return {std::min(size[0], side), std::min(size[1], side), std::min(size[2], side)};
}

void ChunkPolicy::observe_load(const ChunkSpec& chunk, const Vec3& cell, Evidence evidence, uint64_t budget,
                               uint64_t now) {
  if (!last_cell_ || product(cell) > product(*last_cell_) || loads_ == 0) last_cell_ = cell;
  const bool follows_edge = chunk.access == Access::decode || cell[2] > 1;
  if (chunking_ != Chunking::adaptive || !follows_edge) return;

  bytes_until_doubling_ -= std::min(bytes_until_doubling_, chunk.bytes());
  thrashing_ += evidence == Evidence::thrashing;
  tight_ += evidence == Evidence::tight;
  roomy_ += evidence == Evidence::roomy;
  if (++loads_ < kLoadsPerDecision) return;

  // A change makes every cached chunk of the old shape useless, so it takes clear evidence. New shapes have
  // no history, which holds off the next change for a whole layer; a doubling that fails waits longer still.
  if (2 * thrashing_ >= loads_ && 4 * roomy_ < loads_ && cell[2] > 1) {
    edge_ = std::min(edge(), divide_up(cell[2], 2));
    halved_at_ = now;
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
