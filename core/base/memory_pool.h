// The one memory budget. Cached chunks, bytes in flight and reply buffers all come from here.
//
// Memory that a process touches for the first time is slow, above all in virtual machines. So the pool keeps
// what is freed, hands it out again first, and asks for huge pages.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "core/base/bytes.h"
#include "core/base/mutex.h"

namespace bvpfs {

class MemoryPool;

// Uninitialised bytes that go back to their pool on destruction. The pool must outlive them.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(pool_, other.pool_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Buffer();

  uint8_t* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }
  MutableBytes bytes() const { return bytes_; }

 private:
  friend class MemoryPool;
  Buffer(MemoryPool* pool, MutableBytes bytes) : pool_(pool), bytes_(bytes) {}

  MemoryPool* pool_ = nullptr;
  MutableBytes bytes_;
};

// Thread-safe.
class MemoryPool {
 public:
  // Frees buffers of about `bytes` in all, and returns false if it had none to free.
  using Reclaimer = std::function<bool(uint64_t bytes)>;

  // Bytes that were account()ed in advance. While it lives, this thread's buffers are paid from them, and
  // what is left then stops counting.
  class Credit {
   public:
    Credit(MemoryPool& pool, uint64_t bytes);
    Credit(const Credit&) = delete;
    ~Credit();

   private:
    friend class MemoryPool;
    MemoryPool& pool_;
    uint64_t left_;
    Credit* const outer_;
  };

  explicit MemoryPool(uint64_t limit) : limit_(limit) {}
  ~MemoryPool();

  // Makes room through the reclaimer. If all memory is in use it goes past the limit rather than wait or
  // fail, so callers bound what they hold, or go through a MemoryBudget. Must not be called under a lock that
  // the reclaimer takes.
  Buffer allocate(size_t size);

  // What a buffer of this size takes from the system.
  static uint64_t cost_of(size_t size);
  // Reclaims until `bytes` more would be within the limit. False if they cannot be.
  bool make_room(uint64_t bytes);

  // Call it before starting work with NoFailAllocations. Gives up buffers if that is what it takes, or
  // throws.
  void require_reserve();

  // Counts memory that lives elsewhere, such as the bookkeeping of a cache, against the limit.
  void account(int64_t change) { used_ += change; }

  uint64_t used() const { return used_; }
  uint64_t limit() const { return limit_; }

  // A lower limit reclaims at once, and returns the free memory to the system.
  void set_limit(uint64_t limit);

  // Waits for running calls of the one before.
  void set_reclaimer(Reclaimer reclaimer);

 private:
  friend class Buffer;
  using Extents = std::map<uint8_t*, size_t>;

  bool reclaim(uint64_t bytes);
  uint8_t* take(size_t size, bool may_exceed_limit);
  void release(MutableBytes bytes);
  void unmap_free_segments() REQUIRES(mutex_);
  Extents::iterator unmap_if_free(Extents::iterator segment) REQUIRES(mutex_);
  void add_free(uint8_t* start, size_t size) REQUIRES(mutex_);
  void remove_free(Extents::iterator extent) REQUIRES(mutex_);

  std::atomic<uint64_t> limit_;
  std::atomic<uint64_t> used_ = 0;
  Mutex reclaimer_mutex_;
  Reclaimer reclaimer_ GUARDED_BY(reclaimer_mutex_);

  Mutex mutex_;
  uint64_t mapped_ GUARDED_BY(mutex_) = 0;
  Extents segments_ GUARDED_BY(mutex_);
  Extents free_by_address_ GUARDED_BY(mutex_);
  std::set<std::pair<size_t, uint8_t*>> free_by_size_ GUARDED_BY(mutex_);
};

}  // namespace bvpfs
