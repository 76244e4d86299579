#pragma once

#include <memory>

#include "core/engine/reader.h"
#include "core/volume/volume_input.h"

namespace bvpfs {

// A volume of an opened asset, as input for packing. Both arguments must outlive it.
class AssetInput final : public VolumeInput {
 public:
  AssetInput(Reader& reader, const Volume& volume) : reader_(reader), volume_(volume) {}

  const VolumeInfo& info() const override { return volume_.info(); }
  void read_slices(MutableBytes slices) override {
    reader_.read(volume_, offset_, slices);
    offset_ += slices.size();
  }

 private:
  Reader& reader_;
  const Volume& volume_;
  uint64_t offset_ = 0;
};

}  // namespace bvpfs
