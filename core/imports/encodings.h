// Sources that decode another source.
#pragma once

#include "core/imports/byte_source.h"
#include "core/volume/voxel_type.h"

namespace bvpfs {

bool is_gzip(std::string_view start);
// A zlib stream, or any number of gzip members.
Source inflated(Source compressed);
Source bunzipped(Source compressed);
// The contents of a regular file, decoded if it is gzip.
Source unpacked_source(const std::string& path);

// `bytes` bytes of little-endian scalars, from decimal numbers between blanks or commas.
Source parsed_numbers(Source text, Scalar scalar, uint64_t bytes);
// `bytes` bytes from pairs of hexadecimal digits.
Source parsed_hex(Source text, uint64_t bytes);
// `bytes` bytes of little-endian float32, which holds every float16 exactly.
Source widened_halves(Source halves, bool big_endian, uint64_t bytes);

}  // namespace bvpfs
