// The formats that import_volume() chooses between. Their errors leave naming `path` to the caller.
#pragma once

#include "core/formats/stored_volume.h"

namespace bvpfs {

// Whether the options and the file's name give a size and a type that account for exactly `file_bytes`.
bool fits_raw(const std::string& path, const ImportOptions& options, uint64_t file_bytes);
StoredVolume import_raw(File file, const ImportOptions& options);

}  // namespace bvpfs
