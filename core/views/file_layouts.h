// What both the view and the import of a format must know.
#pragma once

#include <nifti1.h>

#include <cstddef>

#include "core/volume/voxel_type.h"

namespace bvpfs {

// In the order of Scalar.
constexpr std::array<std::string_view, 10> kMetaImageTypes = {
    "MET_UCHAR", "MET_CHAR",       "MET_USHORT",    "MET_SHORT", "MET_UINT",
    "MET_INT",   "MET_ULONG_LONG", "MET_LONG_LONG", "MET_FLOAT", "MET_DOUBLE"};

constexpr std::string_view kNumpyMagic = "\x93NUMPY";

constexpr std::pair<int16_t, VoxelType> kNiftiTypes[] = {
    {DT_UINT8, {Scalar::uint8}},     {DT_INT8, {Scalar::int8}},      {DT_UINT16, {Scalar::uint16}},
    {DT_INT16, {Scalar::int16}},     {DT_UINT32, {Scalar::uint32}},  {DT_INT32, {Scalar::int32}},
    {DT_UINT64, {Scalar::uint64}},   {DT_INT64, {Scalar::int64}},    {DT_FLOAT32, {Scalar::float32}},
    {DT_FLOAT64, {Scalar::float64}}, {DT_RGB24, {Scalar::uint8, 3}}, {DT_RGBA32, {Scalar::uint8, 4}}};

// After a NIfTI header come four bytes, of which the first says whether extensions follow. Each of those
// starts with its size and its code.
constexpr size_t kExtenderBytes = 4;
constexpr size_t kExtensionStartBytes = 8;

template <class Header>
constexpr int kNiftiVersion = std::is_same_v<Header, nifti_1_header> ? 1 : 2;

// MRC2014. Lengths are in ångströms. `size` and `start` are in the order of the file's axes; `samples`,
// `cell` and `origin` in that of the world's.
struct MrcHeader {
  int32_t size[3];
  int32_t mode;
  int32_t start[3];
  int32_t samples[3];
  float cell[3];
  float angles[3];
  int32_t world_axis[3];  // from 1
  float least, greatest, mean;
  int32_t space_group;
  int32_t extension_bytes;
  int32_t unused1[2];
  std::array<char, 4> extension_type;
  int32_t version;
  int32_t unused2[10];
  int32_t imod_stamp;
  int32_t imod_flags;
  int32_t unused3[9];
  float origin[3];
  std::array<char, 4> signature;
  std::array<uint8_t, 4> machine;
  float deviation;
  int32_t label_count;
  char labels[10][80];
};
static_assert(sizeof(MrcHeader) == 1024 && offsetof(MrcHeader, imod_stamp) == 152 &&
              offsetof(MrcHeader, origin) == 196);

constexpr double kAngstromsInMillimetre = 1e7;
constexpr std::array<char, 4> kMrcSignature{'M', 'A', 'P', ' '};
constexpr int32_t kMrcVolumeStack = 401;  // the first of the space groups that mean one
constexpr int32_t kMrcByteMode = 0;
constexpr int32_t kMrcHalfMode = 12;
constexpr std::pair<int32_t, VoxelType> kMrcModes[] = {{1, {Scalar::int16}},
                                                       {2, {Scalar::float32}},
                                                       {6, {Scalar::uint16}},
                                                       {kMrcByteMode, {Scalar::int8}},
                                                       {kMrcHalfMode, {Scalar::float32}},
                                                       {16, {Scalar::uint8, 3}}};

}  // namespace bvpfs
