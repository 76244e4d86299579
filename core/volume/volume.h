// One resolution of one modality.
#pragma once

#include "core/volume/block_source.h"
#include "core/volume/volume_info.h"

namespace bvpfs {

// Coordinates are in elements (see Format). The frames of an animation are stacked along z, as in
// volume.raw. A Volume keeps its source alive. Immutable and so thread-safe.
class Volume {
 public:
  Volume(VolumeInfo info, std::shared_ptr<const BlockSource> source, VolumeId id)
      : info_(std::move(info)), source_(std::move(source)), id_(id), size_(info_.elements()) {
    size_[2] *= info_.frames;
  }

  const VolumeInfo& info() const { return info_; }
  const Vec3& size() const { return size_; }
  uint32_t element_bytes() const { return info_.format.element_bytes; }
  const BlockSource& source() const { return *source_; }
  VolumeId id() const { return id_; }

  // Calls visit(const BlockInfo&, const Vec3& position) for each placed block that meets `box`.
  template <class Visit>
  void for_each_block(const Box& box, const Visit& visit) const {
    source_->for_each_block(id_, box, std::cref(visit));
  }

 private:
  VolumeInfo info_;
  std::shared_ptr<const BlockSource> source_;
  VolumeId id_;
  Vec3 size_;
};

}  // namespace bvpfs
