#pragma once

#include <vector>

#include "core/base/bytes.h"

namespace bvpfs::bench {

constexpr uint64_t kPageBytes = 4 * kKiB;

// Memory that O_DIRECT accepts, and that has been touched, so that a timed read does not pay for that.
class PageBuffer {
 public:
  // Grows if it must, and then loses its contents.
  MutableBytes first(uint64_t bytes) {
    if (pages_.size() * kPageBytes < bytes) pages_.assign(divide_up(bytes, kPageBytes), {});
    return {reinterpret_cast<uint8_t*>(pages_.data()), bytes};
  }

 private:
  struct alignas(kPageBytes) Page {
    uint8_t bytes[kPageBytes];
  };
  std::vector<Page> pages_;
};

}  // namespace bvpfs::bench
