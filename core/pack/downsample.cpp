// At an odd edge the last voxel, row or slice is taken twice. That changes neither a mean nor a mode, and
// gives every coarse voxel eight samples.
#include "core/pack/downsample.h"

#include <cmath>

#include "core/codecs/byte_lanes.h"

namespace bvpfs {
namespace {

using Rows = std::array<const uint8_t*, 4>;

template <class Value>
using WideSum =
    std::conditional_t<sizeof(Value) == 1, int16_t,
                       std::conditional_t<sizeof(Value) == 2, int32_t,
                                          std::conditional_t<sizeof(Value) == 4, int64_t, __int128>>>;

template <class Real>
Real mean_of_numbers(const std::array<Real, 8>& samples) {
  const auto count =
      std::count_if(samples.begin(), samples.end(), [](Real value) { return !std::isnan(value); });
  if (count == 0) return samples[0];
  long double sum = 0;  // eight of the greatest float64 do not overflow it
  for (const Real value : samples) sum += std::isnan(value) ? 0 : value;
  return static_cast<Real>(sum / count);
}

template <class Value>
Value mean(const std::array<Value, 8>& samples) {
  using Sum = std::conditional_t<std::is_integral_v<Value>, WideSum<Value>, double>;
  const auto pair = [&](int first) { return static_cast<Sum>(Sum{samples[first]} + samples[first + 1]); };
  const auto sum = static_cast<Sum>((pair(0) + pair(2)) + (pair(4) + pair(6)));
  if constexpr (std::is_integral_v<Value>) {
    return static_cast<Value>(static_cast<Sum>(sum + 3 + (sum >> 3 & 1)) >> 3);
  } else {
    return std::isfinite(sum) ? static_cast<Value>(sum / 8) : mean_of_numbers(samples);
  }
}

template <class Value>
void mean_row(const Rows& rows, uint64_t width, uint32_t components, uint8_t* coarse) {
  const auto* __restrict a = reinterpret_cast<const Value*>(rows[0]);
  const auto* __restrict b = reinterpret_cast<const Value*>(rows[1]);
  const auto* __restrict c = reinterpret_cast<const Value*>(rows[2]);
  const auto* __restrict d = reinterpret_cast<const Value*>(rows[3]);
  auto* __restrict out = reinterpret_cast<Value*>(coarse);
  const auto mean_at = [=](uint64_t left, uint64_t right) {
    return mean<Value>({a[left], a[right], b[left], b[right], c[left], c[right], d[left], d[right]});
  };

  uint64_t x = 0;
  if (components == 1) {  // in a form that the compiler vectorises
    for (; x < width / 2; ++x) out[x] = mean_at(2 * x, 2 * x + 1);
  }
  for (; 2 * x < width; ++x) {
    const uint64_t right = std::min(2 * x + 1, width - 1);
    for (uint32_t part = 0; part < components; ++part) {
      out[x * components + part] = mean_at(2 * x * components + part, right * components + part);
    }
  }
}

// `voxel_bytes` may be a compile-time constant, which turns each comparison into one instruction.
void mode_row(const Rows& rows, uint64_t width, auto voxel_bytes, uint8_t* out) {
  for (uint64_t x = 0; x < width; x += 2, out += voxel_bytes) {
    std::array<const uint8_t*, 8> samples;
    for (size_t row = 0; row < rows.size(); ++row) {
      samples[2 * row] = rows[row] + x * voxel_bytes;
      samples[2 * row + 1] = rows[row] + std::min(x + 1, width - 1) * voxel_bytes;
    }
    size_t best = 0;
    size_t best_count = 0;
    for (size_t first = 0; first + best_count < samples.size(); ++first) {
      size_t count = 1;
      for (size_t other = first + 1; other < samples.size(); ++other) {
        count += std::memcmp(samples[first], samples[other], voxel_bytes) == 0;
      }
      if (count > best_count) {
        best = first;
        best_count = count;
      }
    }
    std::memcpy(out, samples[best], voxel_bytes);
  }
}

}  // namespace

void downsample(const uint8_t* fine, const Vec3& size, VoxelType type, Reduction reduction, uint8_t* coarse,
                uint64_t first_row, uint64_t last_row) {
  const Pitch pitch = Pitch::dense(size, type.bytes());
  const Vec3 coarse_size = halved(size);
  for (uint64_t row = first_row; row < last_row; ++row) {
    const auto row_at = [&](uint64_t down, uint64_t deeper) {
      return fine + std::min(row % coarse_size[1] * 2 + down, size[1] - 1) * pitch.row +
             std::min(row / coarse_size[1] * 2 + deeper, size[2] - 1) * pitch.slice;
    };
    const Rows rows{row_at(0, 0), row_at(1, 0), row_at(0, 1), row_at(1, 1)};
    uint8_t* const out = coarse + row * coarse_size[0] * type.bytes();
    if (reduction == Reduction::mean) {
      with_scalar(type.scalar,
                  [&](auto value) { mean_row<decltype(value)>(rows, size[0], type.components, out); });
    } else {
      with_width(type.bytes(), [&](auto voxel_bytes) { mode_row(rows, size[0], voxel_bytes, out); });
    }
  }
}

}  // namespace bvpfs
