#include "core/base/workers.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <system_error>

#include "core/base/memory_reserve.h"

namespace bvpfs {

unsigned usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores)
                                                         : std::thread::hardware_concurrency();
}

// With one thread from the start, a job is never left with none.
Workers::Workers(unsigned max_threads) : max_threads_(max_threads) {
  threads_.emplace_back([this] { work(); });
}

Workers::~Workers() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Workers::post(Urgency urgency, std::function<void()> job) {
  enqueue(urgency, 1, {[once = std::move(job)] { return once(), false; }, false});
}

void Workers::share(Urgency urgency, unsigned hands, Job job) {
  enqueue(urgency, std::min(hands, max_threads_), {std::move(job), true});
}

void Workers::enqueue(Urgency urgency, unsigned hands, Entry entry) {
  const NoFailAllocations no_fail;
  auto shared = std::make_shared<Entry>(std::move(entry));
  // Notifying under the lock keeps this object alive: the job may be what its owner waits for.
  const std::lock_guard lock(mutex_);
  auto& queue = queues_[static_cast<int>(urgency)];
  queue.push_back(std::move(shared));
  for (size_t hand = 0; hand < hands; ++hand) {
    if (hand + queue.size() <= idle_ || !add_thread()) wake_.notify_one();
  }
}

bool Workers::add_thread() try {
  if (threads_.size() >= max_threads_ || stopping_) return false;
  threads_.emplace_back([this] { work(); });
  return true;
} catch (const std::system_error&) {
  // A container may allow fewer threads than it shows cores. The job is queued, and those we have will do it.
  return false;
}

bool Workers::help() {
  const NoFailAllocations no_fail;
  std::unique_lock lock(mutex_);
  return step(lock);
}

bool Workers::step(std::unique_lock<std::mutex>& lock) {
  auto& queue = queues_[queues_[0].empty() ? 1 : 0];
  if (queue.empty()) return false;
  std::shared_ptr<Entry> entry = queue.front();
  if (!entry->is_shared) queue.pop_front();
  lock.unlock();
  if (!entry->job()) {
    lock.lock();
    if (!queue.empty() && queue.front() == entry) queue.pop_front();
    lock.unlock();
  }
  entry.reset();  // what a job holds may post more work as it goes
  lock.lock();
  return true;
}

void Workers::work() {
  pthread_setname_np(pthread_self(), "bvpfs-work");
  const NoFailAllocations no_fail;
  std::unique_lock lock(mutex_);
  while (true) {
    if (step(lock)) {
      if (!queues_[0].empty()) continue;
      // Prefetch can wait, and whoever shares this core is probably the reader or the thread that answers it.
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
      continue;
    }
    if (stopping_) return;
    ++idle_;
    wake_.wait(lock);
    --idle_;
  }
}

}  // namespace bvpfs
