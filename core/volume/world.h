// Between our world (LPS, millimetres) and those of file formats.
#pragma once

#include <optional>
#include <string_view>

#include "core/volume/geometry.h"

namespace bvpfs {

// Makes `step` the distance between neighbours along `axis`.
void set_step(Geometry& geometry, int axis, const Real3& step);
// Points z at right angles to x and y, for a single slice.
void set_normal(Geometry& geometry);

// `geometry` in a world whose first two axes point the other way: LPS to RAS, and RAS to LPS.
Geometry flipped_xy(Geometry geometry);
// `geometry` with every length multiplied by `factor`.
Geometry scaled(Geometry geometry, double factor);

// Whether no axis lies in the plane of the other two.
bool spans_volume(const Geometry& geometry);
bool is_sheared(const Geometry& geometry);
// The origin as a distance along each of the volume's own axes. Requires spans_volume().
Real3 origin_along_axes(const Geometry& geometry);

// The millimetres in a unit of length as headers spell it, with "" for millimetres. Throws if it is unknown.
double millimetres_in(std::string_view unit);
std::optional<double> seconds_in(std::string_view unit);

}  // namespace bvpfs
