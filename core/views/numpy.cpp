// volume.npy: a NumPy array, indexed [frame, z, y, x, component].
#include <fmt/format.h>

#include "core/views/file_layouts.h"
#include "core/views/view_parts.h"

namespace bvpfs {
namespace {

std::string header(const VolumeInfo& info) {
  const VoxelType type = *info.format.type;
  std::vector<uint64_t> shape(info.dimensions.rbegin(), info.dimensions.rend());
  if (info.frames > 1) shape.insert(shape.begin(), info.frames);
  if (type.components > 1) shape.push_back(type.components);

  constexpr size_t kTextBytes = kPageBytes - kNumpyMagic.size() - 4;
  std::string text(kNumpyMagic);
  text += {1, 0, static_cast<char>(kTextBytes % 256), kTextBytes / 256};  // the version, and the length
  text += fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}), }}",
                      size_of(type.scalar) == 1 ? '|' : '<', kind_of(type.scalar), size_of(type.scalar),
                      fmt::join(shape, ", "));
  text.resize(kPageBytes - 1, ' ');
  return text + '\n';
}

}  // namespace

constinit const ViewFormat kNumpyView{"volume.npy", true, untyped_obstacle, header,
                                      [](const VolumeInfo&) { return kPageBytes; }};

}  // namespace bvpfs
