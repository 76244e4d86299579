// What the view and the import of NIfTI share. libnifti supplies the layouts and the quaternions.
#pragma once

#include <nifti2_io.h>

#include "core/volume/voxel_type.h"

namespace bvpfs {

constexpr std::pair<int16_t, VoxelType> kNiftiTypes[] = {
    {DT_UINT8, {Scalar::uint8}},     {DT_INT8, {Scalar::int8}},      {DT_UINT16, {Scalar::uint16}},
    {DT_INT16, {Scalar::int16}},     {DT_UINT32, {Scalar::uint32}},  {DT_INT32, {Scalar::int32}},
    {DT_UINT64, {Scalar::uint64}},   {DT_INT64, {Scalar::int64}},    {DT_FLOAT32, {Scalar::float32}},
    {DT_FLOAT64, {Scalar::float64}}, {DT_RGB24, {Scalar::uint8, 3}}, {DT_RGBA32, {Scalar::uint8, 4}}};

// After the header come four bytes, of which the first says whether extensions follow. Each of those starts
// with its size and its code.
constexpr size_t kExtenderBytes = 4;
constexpr size_t kExtensionStartBytes = 8;

template <class Header>
constexpr int kNiftiVersion = std::is_same_v<Header, nifti_1_header> ? 1 : 2;

}  // namespace bvpfs
