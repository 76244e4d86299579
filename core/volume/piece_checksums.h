// Checksums of the pieces of some data, taken while all of it was seen to be sound, so that parts of it can
// be checked when they are read again.
#pragma once

#include <bit>
#include <vector>

#include "core/base/checksum.h"
#include "core/base/error.h"
#include "core/volume/store.h"

namespace bvpfs {

// The const methods are thread-safe.
class PieceChecksums {
 public:
  explicit PieceChecksums(uint64_t total_bytes) : total_(total_bytes), piece_(piece_bytes(total_bytes)) {}

  // The whole pieces that `range` touches, in data of `total_bytes`.
  static ByteRange widened(const ByteRange& range, uint64_t total_bytes) {
    const uint64_t piece = piece_bytes(total_bytes);
    const uint64_t start = range.offset / piece * piece;
    return {start, std::min(round_up(range.offset + range.size, piece), total_bytes) - start};
  }

  // Takes the next bytes of the data.
  void add(Bytes bytes) {
    while (!bytes.empty()) {
      const Bytes part = bytes.first(std::min(bytes.size(), piece_ - added_ % piece_));
      running_.add(part);
      bytes = bytes.subspan(part.size());
      added_ += part.size();
      if (added_ % piece_ == 0 || added_ == total_) sums_.push_back(std::exchange(running_, {}).value());
    }
  }

  // `pieces` are those of a widened range that starts at `offset`. Requires that all the data was added.
  void check(uint64_t offset, Bytes pieces) const {
    for (uint64_t at = 0; at < pieces.size(); at += piece_) {
      if (checksum(pieces.subspan(at, std::min(piece_, pieces.size() - at))) != sums_[(offset + at) / piece_])
        fail(Cause::invalid, "its data is damaged: it is not what it was when its checksum matched");
    }
  }

 private:
  // Small, since a read of one byte takes a whole one; but at most a million.
  static uint64_t piece_bytes(uint64_t total_bytes) {
    return std::max(8 * kKiB, std::bit_ceil(total_bytes >> 20));
  }

  const uint64_t total_;
  const uint64_t piece_;
  uint64_t added_ = 0;
  RunningChecksum running_;
  std::vector<uint64_t> sums_;
};

}  // namespace bvpfs
