#pragma once

#include <memory>
#include <vector>

#include "core/base/bytes.h"

namespace bvpfs {

// Long runs of a read's bytes, lent from the cache rather than copied to its buffer.
class GatherList {
 public:
  // Shorter runs cost a system call more to gather than they cost us to copy.
  static constexpr uint64_t kShortestRun = 2 * kKiB + 64;

  void add(const uint8_t* in_place_of, Bytes run) { runs_.emplace_back(in_place_of, run); }
  void keep(std::shared_ptr<const void> owner) { owners_.push_back(std::move(owner)); }

  // All the bytes of the read into `out`, in order. They last as long as this and `out` do.
  std::vector<Bytes> parts(Bytes out);

 private:
  std::vector<std::pair<const uint8_t*, Bytes>> runs_;
  std::vector<std::shared_ptr<const void>> owners_;
};

}  // namespace bvpfs
