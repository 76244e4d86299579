#include "core/codecs/zstd_codec.h"

#include <zstd.h>

#include <memory>
#include <vector>

#include "core/base/error.h"
#include "core/codecs/differences.h"

namespace bvpfs {
namespace {

// Bits 0 to 2 of the filter byte are the axes along which differences were taken.
constexpr uint8_t kPlanes = 8;
constexpr uint8_t kAllFilters = 15;

constexpr int kTrialLevel = 1;
constexpr int kFinalLevel = 9;
// Differences are mostly noise, in which a short match costs more than the literals that it replaces.
constexpr int kShortestMatch = 7;

constexpr uint8_t kEveryChoice[] = {0, 8, 9, 10, 11, 12, 13, 14, 15};
constexpr uint8_t kLikelyChoices[] = {0, kPlanes | 1, kPlanes | 7};
constexpr size_t kSmallEnough = 32;  // to stop trying, as for a block of one value

size_t checked(size_t result) {
  if (ZSTD_isError(result)) fail(Cause::invalid, "zstd: {}", ZSTD_getErrorName(result));
  return result;
}

size_t compress(Bytes data, int level, MutableBytes out) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  checked(ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level));
  checked(ZSTD_CCtx_setParameter(context.get(), ZSTD_c_minMatch, kShortestMatch));
  return checked(ZSTD_compress2(context.get(), out.data(), out.size(), data.data(), data.size()));
}

void decompress(Bytes frame, MutableBytes out) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  const size_t size =
      checked(ZSTD_decompressDCtx(context.get(), out.data(), out.size(), frame.data(), frame.size()));
  if (size != out.size()) fail(Cause::invalid, "zstd data gives {} bytes, not {}", size, out.size());
}

// Memory for one call. Each thread keeps a small buffer, but not a large one, which no budget would count.
class Scratch {
 public:
  explicit Scratch(size_t size) {
    thread_local std::vector<uint8_t> kept;
    std::vector<uint8_t>& buffer = size <= 4 * kMiB ? kept : own_;
    if (buffer.size() < size) buffer.resize(size);
    data_ = buffer.data();
  }
  uint8_t* data() const { return data_; }

 private:
  std::vector<uint8_t> own_;
  uint8_t* data_;
};

// `scratch` has twice the size of the block.
Bytes filtered(Bytes block, const BlockLayout& layout, uint8_t filters, uint8_t* scratch) {
  const uint8_t* current = block.data();
  const auto spare = [&] { return current == scratch ? scratch + block.size() : scratch; };
  if ((filters & kPlanes) && layout.element_bytes > 1) {
    split_planes(current, layout, spare());
    current = spare();
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (!(filters >> axis & 1)) continue;
    take_differences(current, layout, axis, spare());
    current = spare();
  }
  return {current, block.size()};
}

}  // namespace

size_t decode_zstd(Bytes data, const BlockLayout& layout, MutableBytes out, size_t /*wanted*/) {
  if (data.empty() || (data[0] != 0 && (data[0] < kPlanes || data[0] > kAllFilters))) {
    fail(Cause::invalid, "zstd data does not start with a known filter");
  }
  const bool in_planes = (data[0] & kPlanes) && layout.element_bytes > 1;
  const Scratch scratch(in_planes ? out.size() : 0);
  uint8_t* const planes = in_planes ? scratch.data() : out.data();
  decompress(data.subspan(1), {planes, out.size()});
  for (int axis = 0; axis < 3; ++axis) {
    if (data[0] >> axis & 1) sum_differences(planes, layout, axis);
  }
  if (in_planes) join_planes(planes, layout, out.data());
  return out.size();
}

size_t encode_zstd(Bytes block, const BlockLayout& layout, Effort effort, MutableBytes out) {
  const Scratch scratch(2 * block.size() + out.size());
  const MutableBytes trial(scratch.data() + 2 * block.size(), out.size() - 1);
  size_t best_size = out.size();
  const auto attempt = [&](uint8_t filters, int level) {
    if (best_size <= kSmallEnough) return;
    const size_t size = compress(filtered(block, layout, filters, scratch.data()), level, trial);
    if (size >= best_size) return;
    best_size = size;
    out[0] = filters;
    std::memcpy(&out[1], trial.data(), size);
  };
  for (const uint8_t filters : effort == Effort::fast ? Bytes(kLikelyChoices) : Bytes(kEveryChoice)) {
    if (filters != kPlanes || layout.element_bytes > 1) attempt(filters, kTrialLevel);
  }
  if (effort == Effort::normal) attempt(out[0], kFinalLevel);
  return 1 + best_size;
}

}  // namespace bvpfs
