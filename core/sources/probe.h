// The one place that tells what a source is. It goes by content, since all kinds go by the same names.
#pragma once

#include <string>
#include <string_view>

namespace bvpfs {

constexpr std::string_view kManifestName = "manifest.json";
constexpr size_t kProbeBytes = 256;

enum class SourceKind {
  unknown,
  saf,
  zip,
  bvp_folder,
  json,      // a manifest, or voxels that happen to start like one
  web_page,  // likewise a guess
};

constexpr bool is_archive(SourceKind kind) {
  return kind == SourceKind::saf || kind == SourceKind::zip;
}

// `start` is the first kProbeBytes of a file, or all of a shorter one.
SourceKind probe_file(std::string_view start);
// What is missing, or is neither a folder nor a regular file, is unknown and is not opened. Throws if a file
// cannot be read.
SourceKind probe_path(const std::string& path);

}  // namespace bvpfs
