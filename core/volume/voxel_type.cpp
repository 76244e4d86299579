#include "core/volume/voxel_type.h"

#include <fmt/core.h>

#include "core/base/text.h"

namespace bvpfs {
namespace {
constexpr std::array<std::string_view, 10> kNames = {"uint8", "int8",   "uint16", "int16",   "uint32",
                                                     "int32", "uint64", "int64",  "float32", "float64"};
std::string_view name_of(Scalar scalar) {
  return kNames[static_cast<size_t>(scalar)];
}
}  // namespace

uint32_t size_of(Scalar scalar) {
  return with_scalar(scalar, [](auto value) -> uint32_t { return sizeof value; });
}

char kind_of(Scalar scalar) {
  return name_of(scalar)[0];
}

std::optional<Scalar> scalar_of(char kind, uint64_t size) {
  for (size_t index = 0; index < kNames.size(); ++index) {
    const auto scalar = static_cast<Scalar>(index);
    if (kind_of(scalar) == kind && size_of(scalar) == size) return scalar;
  }
  return std::nullopt;
}

std::string to_string(VoxelType type) {
  if (type.components == 1) return std::string(name_of(type.scalar));
  return fmt::format("{}x{}", name_of(type.scalar), type.components);
}

std::optional<VoxelType> parse_voxel_type(std::string_view text) {
  const std::string lower = lower_case(text);
  const std::vector<std::string_view> parts = split(lower, "x");
  const auto name = std::find(kNames.begin(), kNames.end(), parts[0]);
  const uint16_t components = parts.size() == 2 ? to_number<uint16_t>(parts[1]).value_or(0) : 1;
  if (name == kNames.end() || parts.size() > 2 || components == 0) return std::nullopt;
  return VoxelType{static_cast<Scalar>(name - kNames.begin()), components};
}

std::string to_string(const Format& format) {
  if (format.type) return to_string(*format.type);
  return format.family == "mono" ? fmt::format("untyped{}", format.element_bytes) : format.family;
}

}  // namespace bvpfs
