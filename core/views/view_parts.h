// The views that view.cpp lists, and what their headers share.
#pragma once

#include "core/views/view.h"

namespace bvpfs {

extern const ViewFormat kNrrdView;
extern const ViewFormat kMetaImageView;
extern const ViewFormat kNiftiView;
extern const ViewFormat kMincView;
extern const ViewFormat kMrcView;
extern const ViewFormat kNumpyView;
extern const ViewFormat kTiffView;

// Prefixes are whole pages, so that a mapped file has its voxels aligned.
constexpr uint64_t kPageBytes = 4096;

// The header_size of a format whose header is cheap to make.
template <std::string (*header)(const VolumeInfo&)>
uint64_t measured(const VolumeInfo& info) {
  return header(info).size();
}

// The obstacle for any format that must state a type.
std::string untyped_obstacle(const VolumeInfo& info);
// The same, and for a format that counts the voxels of an axis, and the frames, up to `most`.
std::string typed_obstacle(const VolumeInfo& info, uint64_t most);

// The obstacle for a format that holds lengths, given in its own unit, as float32.
std::string float_obstacle(const Geometry& geometry);

// The shortest text that reads back as the same numbers, in no locale and with no "-0".
std::string numbers_text(std::span<const double> numbers, std::string_view separator);

}  // namespace bvpfs
