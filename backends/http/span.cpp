#include "backends/http/span.h"

#include <algorithm>

namespace bvpfs {

std::shared_ptr<Buffer> SpanMemory::allocate(uint64_t size) {
  MemoryPool& pool = shared_.limit() / 4 >= kMinBytes ? shared_ : own_;
  auto* buffer = new Buffer(pool.allocate(size));
  held_ += size;
  last_change_ = Clock::now();
  return {buffer, [this](Buffer* released) {
            held_ -= released->size();
            delete released;
            last_change_ = Clock::now();
            if (is_awaited_.exchange(false)) on_room_();
          }};
}

uint64_t SpanMemory::budget() const {
  return std::clamp(shared_.limit() / 4, kMinBytes, 96 * kMiB);
}

bool SpanMemory::has_room(Urgency urgency) {
  const uint64_t most = urgency == Urgency::demand ? budget() : budget() / 4 * 3;
  if (held_ < most) return true;
  is_awaited_ = true;
  return held_ < most;  // a release may have come just before the flag
}

}  // namespace bvpfs
