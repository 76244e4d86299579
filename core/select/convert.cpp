#include "core/select/convert.h"

#include <cmath>
#include <limits>
#include <utility>

#include "core/base/error.h"

namespace bvpfs {
namespace {

// Whether casting `value` to Integer is defined. Both bounds are zero or powers of two, and so exact.
template <class Integer, class Real>
bool within(Real value) {
  using Limits = std::numeric_limits<Integer>;
  constexpr Integer kHalf = (Limits::max() >> 1) + 1;
  return value >= static_cast<Real>(Limits::min()) && value < static_cast<Real>(kHalf) * 2;
}

template <class To, class From>
bool fits(From value) {
  if constexpr (std::is_integral_v<From> && std::is_integral_v<To>) {
    return std::in_range<To>(value);
  } else if constexpr (std::is_integral_v<From>) {
    const auto real = static_cast<To>(value);
    return within<From>(real) && static_cast<From>(real) == value;
  } else if constexpr (std::is_integral_v<To>) {
    return within<To>(value) && static_cast<From>(static_cast<To>(value)) == value;
  } else {
    return !std::isfinite(value) || std::isfinite(static_cast<To>(value));
  }
}

// Kept out of the hundred loops below.
template <class From>
[[noreturn, gnu::noinline]] void refuse(From value, Scalar to) {
  fail(Cause::invalid, "the value {} does not fit in {}; ask for a type that holds it", +value,
       to_string(VoxelType{to}));
}

template <class From, class To>
void convert(Bytes in, MutableBytes out, Scalar to) {
  for (size_t index = 0; index < in.size() / sizeof(From); ++index) {
    const auto value = load<From>(in.data() + index * sizeof(From));
    if (!fits<To>(value)) refuse(value, to);
    store(out.data() + index * sizeof(To), static_cast<To>(value));
  }
}

}  // namespace

void convert_values(Scalar from, Scalar to, Bytes in, MutableBytes out) {
  with_scalar(from, [&](auto source) {
    with_scalar(to, [&](auto target) { convert<decltype(source), decltype(target)>(in, out, to); });
  });
}

}  // namespace bvpfs
