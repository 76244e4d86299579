#include "core/pack/value_range.h"

namespace bvpfs {
namespace {

template <class Value>
ValueRange range_of(Bytes values) {
  using Limits = std::numeric_limits<Value>;
  using Vector [[gnu::vector_size(16)]] = Value;
  constexpr size_t kCount = sizeof(Vector) / sizeof(Value);

  Vector low = Vector{} + Limits::max();
  Vector high = Vector{} + Limits::lowest();
  const auto include = [&](Vector vector) {
    // This makes NaN of the infinities, and every comparison with NaN is false.
    if constexpr (!Limits::is_integer) vector += vector - vector;  // NOLINT(misc-redundant-expression)
    low = vector < low ? vector : low;
    high = vector > high ? vector : high;
  };
  size_t at = 0;
  for (; at + sizeof(Vector) <= values.size(); at += sizeof(Vector)) {
    Vector vector;
    std::memcpy(&vector, values.data() + at, sizeof vector);
    include(vector);
  }
  for (; at < values.size(); at += sizeof(Value)) include(Vector{} + load<Value>(values.data() + at));

  ValueRange range;
  for (size_t lane = 0; lane < kCount; ++lane) {
    if (low[lane] <= high[lane])
      range.include({static_cast<double>(low[lane]), static_cast<double>(high[lane])});
  }
  return range;
}

}  // namespace

ValueRange ValueRange::of(Bytes values, Scalar scalar) {
  return with_scalar(scalar, [&](auto value) { return range_of<decltype(value)>(values); });
}

}  // namespace bvpfs
