// Values of one type as another.
#pragma once

#include "core/base/bytes.h"
#include "core/volume/voxel_type.h"

namespace bvpfs {

// `out` has room for as many values as `in` holds. A float64 may be rounded to float32. Any other value that
// would change throws an Error that names it.
void convert_values(Scalar from, Scalar to, Bytes in, MutableBytes out);

}  // namespace bvpfs
