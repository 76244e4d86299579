// The formats that import_volume() chooses between. Their errors leave naming `path` to the caller.
// `start` is the first few kilobytes of a file, after any gzip. Those that read other files than `path` add
// each to `inputs` before they open it.
#pragma once

#include "core/imports/stored_volume.h"

namespace bvpfs {

// Whether the options and the file's name give a size and a type that account for exactly `file_bytes`.
bool fits_raw(const std::string& path, const ImportOptions& options, uint64_t file_bytes);
StoredVolume import_raw(File file, const ImportOptions& options);

bool is_nrrd(std::string_view start);
StoredVolume import_nrrd(const std::string& path, InputFiles& inputs);

bool is_metaimage(std::string_view start);
StoredVolume import_metaimage(const std::string& path, InputFiles& inputs);

bool is_nifti(std::string_view start);
StoredVolume import_nifti(const std::string& path, InputFiles& inputs);

bool is_minc1(std::string_view start);
StoredVolume import_minc1(const std::string& path);
bool is_minc2(std::string_view start);
StoredVolume import_minc2(const std::string& path);

bool is_mrc(std::string_view start);
StoredVolume import_mrc(const std::string& path, const ImportOptions& options);

bool is_numpy(std::string_view start);
StoredVolume import_numpy(const std::string& path, const ImportOptions& options);

bool is_tiff(std::string_view start);
StoredVolume import_tiff(const std::string& path);
StoredVolume import_tiff_folder(const std::string& path, InputFiles& inputs);

}  // namespace bvpfs
