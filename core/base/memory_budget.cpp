#include "core/base/memory_budget.h"

#include "core/base/error.h"

namespace bvpfs {

bool MemoryBudget::try_grant(uint64_t bytes) {
  // The first test spares the cache when emptying it could not help.
  if (running_ > 0 && granted_ + bytes > pool_.limit()) return false;
  if (!pool_.make_room(bytes) && running_ > 0) return false;
  pool_.account(static_cast<int64_t>(bytes));
  granted_ += bytes;
  ++running_;
  return true;
}

void MemoryBudget::release(uint64_t bytes) {
  const Lock lock(mutex_);
  BVPFS_ASSERT(running_ > 0 && granted_ >= bytes);
  granted_ -= bytes;
  --running_;
  if (!patient_.empty() && has_promotions_.exchange(false)) {
    for (Waiting& work : std::exchange(patient_, {}))
      (*work.is_urgent ? urgent_ : patient_).push_back(std::move(work));
  }
  for (std::deque<Waiting>* queue : {&urgent_, &patient_}) {
    for (; !queue->empty(); queue->pop_front()) {
      if (!try_grant(queue->front().bytes)) return;
      queue->front().resume();
    }
  }
}

}  // namespace bvpfs
