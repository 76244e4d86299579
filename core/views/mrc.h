// What the view and the import of MRC2014 share. Lengths are in ångströms.
#pragma once

#include <array>
#include <cstddef>

#include "core/volume/voxel_type.h"

namespace bvpfs {

// `size` and `start` are in the order of the file's axes; `samples`, `cell` and `origin` in that of the
// world's.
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
