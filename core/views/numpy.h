// What the view and the import of NumPy share. An array is indexed [frame, z, y, x, component].
#pragma once

#include <string_view>

namespace bvpfs {

constexpr std::string_view kNumpyMagic = "\x93NUMPY";

}  // namespace bvpfs
