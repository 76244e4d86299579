// The pages of a TIFF file, through libtiff, whose messages become Errors. Not thread-safe.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/volume/voxel_type.h"

struct tiff;

namespace bvpfs {

struct TiffPage {
  uint32_t width = 0;
  uint32_t height = 0;
  VoxelType type;

  uint64_t bytes() const { return uint64_t{width} * height * type.bytes(); }
  bool operator==(const TiffPage&) const = default;
};

// Always at one page, at first the first. Thumbnails do not count as pages.
class TiffFile {
 public:
  explicit TiffFile(const std::string& path);
  TiffFile(const TiffFile&) = delete;

  bool next_page();

  // Throws if the page's pixels cannot be kept.
  TiffPage page() const;
  // Replaces `pixels` with the page's: little-endian, with components interleaved.
  void read_page(std::vector<uint8_t>& pixels);

  std::string description() const;
  std::optional<std::array<double, 2>> resolution() const;  // pixels a unit
  std::optional<double> unit_millimetres() const;
  // Where the pixels start in the file, if they are stored there as they are.
  std::optional<uint64_t> plain_offset() const;
  bool big_endian() const;

 private:
  [[noreturn]] void fail_tiff() const;
  template <class Value>
  Value field(uint32_t tag, Value otherwise) const;

  std::string error_;  // the first since it was cleared
  std::unique_ptr<tiff, void (*)(tiff*)> tiff_;
  std::vector<uint8_t> tile_;
};

}  // namespace bvpfs
