// The bytes of downloads, from when they are asked for until the last user lets go, and the bound on them.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "backends/http/request.h"
#include "core/base/memory_pool.h"

namespace bvpfs {

// Thread-safe.
class SpanMemory {
 public:
  // `on_room` is called at the first release after has_room() has said no.
  SpanMemory(MemoryPool& shared, std::function<void()> on_room)
      : shared_(shared), on_room_(std::move(on_room)) {}

  std::shared_ptr<Buffer> allocate(uint64_t size);
  uint64_t budget() const;
  bool has_room(Urgency urgency);
  Clock::duration time_since_change() const { return Clock::now() - last_change_.load(); }

 private:
  // Enough to fill a fast link.
  static constexpr uint64_t kMinBytes = 12 * kMiB;

  MemoryPool& shared_;
  MemoryPool own_{kMinBytes};  // for when the shared budget is so small that downloads would empty the cache
  const std::function<void()> on_room_;
  std::atomic<uint64_t> held_ = 0;
  std::atomic<bool> is_awaited_ = false;
  std::atomic<Clock::time_point> last_change_;
};

struct Assembly;

// Whole pages of a remote file that one request brings.
struct Span {
  const ByteRange range;
  std::shared_ptr<Buffer> buffer;
  uint64_t filled = 0;  // for the Transport's thread, until the request ends

  // For the planner's thread.
  struct Waiter {
    uint64_t needs;  // this many bytes
    std::shared_ptr<Assembly> assembly;
  };
  uint64_t ready = 0;
  std::vector<Waiter> waiters;
  bool is_invalidated = false;  // so it stays out of the disk cache

  uint64_t end() const { return range.offset + range.size; }
  void append(Bytes bytes) {
    std::memcpy(buffer->data() + filled, bytes.data(), bytes.size());
    filled += bytes.size();
  }
};

}  // namespace bvpfs
