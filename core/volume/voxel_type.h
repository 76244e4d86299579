// What a voxel is, and how voxels are stored.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/volume/box.h"

namespace bvpfs {

enum class Scalar : uint8_t { uint8, int8, uint16, int16, uint32, int32, uint64, int64, float32, float64 };

// Returns visit(T{}) for the C++ type T that `scalar` names.
template <class Visit>
constexpr decltype(auto) with_scalar(Scalar scalar, Visit&& visit) {
  // clang-format off
  switch (scalar) {
    case Scalar::uint8: return visit(uint8_t{});
    case Scalar::int8: return visit(int8_t{});
    case Scalar::uint16: return visit(uint16_t{});
    case Scalar::int16: return visit(int16_t{});
    case Scalar::uint32: return visit(uint32_t{});
    case Scalar::int32: return visit(int32_t{});
    case Scalar::uint64: return visit(uint64_t{});
    case Scalar::int64: return visit(int64_t{});
    case Scalar::float32: return visit(float{});
    case Scalar::float64: break;
  }
  // clang-format on
  return visit(double{});
}

uint32_t size_of(Scalar scalar);
char kind_of(Scalar scalar);  // 'u', 'i' or 'f', as manifests and NumPy spell it
std::optional<Scalar> scalar_of(char kind, uint64_t size);

struct VoxelType {
  Scalar scalar = Scalar::uint8;
  uint32_t components = 1;  // interleaved

  uint32_t bytes() const { return size_of(scalar) * components; }
  bool operator==(const VoxelType&) const = default;
};
std::string to_string(VoxelType type);                             // "uint16", "uint8x3"
std::optional<VoxelType> parse_voxel_type(std::string_view text);  // in any letter case

// Data is an array of *elements*: the format's microblocks. In the mono family an element is one voxel.
struct Format {
  std::string family = "mono";
  uint32_t element_bytes = 1;
  Vec3 element_voxels{1, 1, 1};
  std::optional<VoxelType> type;  // absent in other families, and where the manifest does not tell

  static Format mono(VoxelType type) { return {"mono", type.bytes(), {1, 1, 1}, type}; }
  bool operator==(const Format&) const = default;
};
std::string to_string(const Format& format);  // the type, "untyped4" or the family

}  // namespace bvpfs
