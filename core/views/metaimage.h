// What the view and the import of MetaImage share.
#pragma once

#include <array>
#include <string_view>

namespace bvpfs {

// In the order of Scalar.
constexpr std::array<std::string_view, 10> kMetaImageTypes = {
    "MET_UCHAR", "MET_CHAR",       "MET_USHORT",    "MET_SHORT", "MET_UINT",
    "MET_INT",   "MET_ULONG_LONG", "MET_LONG_LONG", "MET_FLOAT", "MET_DOUBLE"};

}  // namespace bvpfs
