#include "core/bvp/zstd_codec.h"

#include <zstd.h>

#include <memory>
#include <vector>

#include "core/bvp/differences.h"
#include "core/error.h"

namespace bvpfs {
namespace {

// Bits 0 to 2 of the filter byte are the axes along which differences were taken.
constexpr uint8_t kPlanes = 8;
constexpr uint8_t kAllFilters = 15;

constexpr int kTrialLevel = 1;
constexpr int kFinalLevel = 7;

size_t checked(size_t result) {
  if (ZSTD_isError(result)) fail(Cause::invalid, "zstd: {}", ZSTD_getErrorName(result));
  return result;
}

size_t compress(Bytes data, int level, MutableBytes out) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  return checked(ZSTD_compressCCtx(context.get(), out.data(), out.size(), data.data(), data.size(), level));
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
  const Scratch scratch(2 * block.size());
  const auto attempt = [&](uint8_t filters, int level) {
    out[0] = filters;
    return 1 + compress(filtered(block, layout, filters, scratch.data()), level, out.subspan(1));
  };
  uint8_t best = 0;
  size_t best_size = attempt(best, kTrialLevel);
  for (uint8_t filters = kPlanes; filters <= kAllFilters; ++filters) {
    if (const size_t size = attempt(filters, kTrialLevel); size < best_size) {
      best = filters;
      best_size = size;
    }
  }
  return attempt(best, effort == Effort::fast ? kTrialLevel : kFinalLevel);
}

}  // namespace bvpfs
