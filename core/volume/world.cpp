#include "core/volume/world.h"

#include <cmath>
#include <span>

#include "core/base/error.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

double dot(const Real3& a, const Real3& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

Real3 cross(const Real3& a, const Real3& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

double determinant(const std::array<Real3, 3>& matrix) {
  return dot(matrix[0], cross(matrix[1], matrix[2]));
}

struct Unit {
  double size;
  std::string_view spellings;
};

std::optional<double> size_of_unit(std::span<const Unit> units, std::string_view text) {
  const std::string name = lower_case(trimmed(text));
  for (const Unit& unit : units) {
    for (const std::string_view spelling : split(unit.spellings, ",")) {
      if (name == spelling || (spelling.size() > 3 && name == std::string(spelling) + "s")) return unit.size;
    }
  }
  return std::nullopt;
}

}  // namespace

void set_step(Geometry& geometry, int axis, const Real3& step) {
  const double length = std::sqrt(dot(step, step));
  geometry.spacing[axis] = length;
  geometry.spacing_known = true;
  if (length > 0) geometry.direction[axis] = {step[0] / length, step[1] / length, step[2] / length};
}

void set_normal(Geometry& geometry) {
  Geometry turned = geometry;
  set_step(turned, 2, cross(geometry.direction[0], geometry.direction[1]));
  geometry.direction = turned.direction;
}

Geometry flipped_xy(Geometry geometry) {
  // Subtracting from 0 never gives -0.
  for (int world = 0; world < 2; ++world) {
    geometry.origin[world] = 0 - geometry.origin[world];
    for (Real3& direction : geometry.direction) direction[world] = 0 - direction[world];
  }
  return geometry;
}

Geometry scaled(Geometry geometry, double factor) {
  for (double& spacing : geometry.spacing) spacing *= factor;
  for (double& position : geometry.origin) position *= factor;
  return geometry;
}

bool spans_volume(const Geometry& geometry) {
  return std::abs(determinant(geometry.direction)) > 1e-9;
}

bool is_sheared(const Geometry& geometry) {
  constexpr double kRounding = 1e-5;  // scanners store six digits or so
  const auto& [x, y, z] = geometry.direction;
  return std::max({std::abs(dot(x, y)), std::abs(dot(x, z)), std::abs(dot(y, z))}) > kRounding;
}

Real3 origin_along_axes(const Geometry& geometry) {
  Real3 distances{};
  for (int axis = 0; axis < 3; ++axis) {  // Cramer's rule
    std::array<Real3, 3> replaced = geometry.direction;
    replaced[axis] = geometry.origin;
    distances[axis] = determinant(replaced) / determinant(geometry.direction) + 0.0;
  }
  return distances;
}

double millimetres_in(std::string_view unit) {
  // ImageJ writes what is not ASCII as an escape.
  constexpr Unit kLengths[] = {
      {1, ",mm,millimeter,millimetre"},
      {1e3, "m,meter,metre"},
      {25.4, "in,inch,inches"},
      {10, "cm,centimeter,centimetre"},
      {1e-3, "um,µm,μm,\xb5m,\\u00b5m,&#181;m,micron,micrometer,micrometre"},
      {1e-6, "nm,nanometer,nanometre"},
      {1e-7, "a,Å,å,\\u00c5,&#197;,angstrom"},
  };
  if (const std::optional<double> size = size_of_unit(kLengths, unit)) return *size;
  fail(Cause::invalid, "cannot convert the unit '{}' to millimetres", unit);
}

std::optional<double> seconds_in(std::string_view unit) {
  constexpr Unit kTimes[] = {
      {1, "s,sec,second"}, {1e-3, "ms,msec,millisecond"}, {60, "min,minute"}, {3600, "h,hr,hour"}};
  return size_of_unit(kTimes, unit);
}

}  // namespace bvpfs
