// Makes a pool's limit binding: work reserves its memory before it starts, and waits if there is none.
//
// Work that has started never waits for memory, and when none is running the next starts whatever its size.
// So there is no deadlock, and what is larger than the budget goes through alone.
#pragma once

#include <deque>
#include <optional>

#include "core/base/memory_pool.h"

namespace bvpfs {

// Thread-safe.
class MemoryBudget {
 public:
  // Holds what was granted, for as long as the work runs. Meanwhile this thread's buffers are paid from it.
  class Reservation {
   public:
    Reservation(MemoryBudget& budget, uint64_t bytes)
        : budget_(budget), bytes_(bytes), credit_(std::in_place, budget.pool_, bytes) {}
    ~Reservation() {
      credit_.reset();
      budget_.release(bytes_);
    }

   private:
    MemoryBudget& budget_;
    const uint64_t bytes_;
    std::optional<MemoryPool::Credit> credit_;
  };

  explicit MemoryBudget(MemoryPool& pool) : pool_(pool) {}

  // Returns true if `bytes` are granted at once. If not, what make_resume() returns is called when they are:
  // urgent work first, and otherwise in order. It must only hand the work to a thread. Each grant needs one
  // Reservation. `is_urgent` must last until then.
  template <class MakeResume>
  bool request(uint64_t bytes, const std::atomic<bool>& is_urgent, MakeResume make_resume) {
    const Lock lock(mutex_);
    const bool urgent = is_urgent;
    if (urgent_.empty() && (urgent || patient_.empty()) && try_grant(bytes)) return true;
    (urgent ? urgent_ : patient_).push_back({bytes, &is_urgent, make_resume()});
    return false;
  }

  // Some work that may be waiting has become urgent.
  void note_promotion() { has_promotions_ = true; }

 private:
  struct Waiting {
    uint64_t bytes;
    const std::atomic<bool>* is_urgent;
    std::function<void()> resume;
  };

  bool try_grant(uint64_t bytes) REQUIRES(mutex_);
  void release(uint64_t bytes);

  MemoryPool& pool_;
  std::atomic<bool> has_promotions_ = false;
  Mutex mutex_;
  size_t running_ GUARDED_BY(mutex_) = 0;
  uint64_t granted_ GUARDED_BY(mutex_) = 0;
  std::deque<Waiting> urgent_ GUARDED_BY(mutex_);
  std::deque<Waiting> patient_ GUARDED_BY(mutex_);
};

}  // namespace bvpfs
