#include "core/pack/team.h"

#include <utility>

namespace bvpfs {

Team::Team(unsigned size) {
  for (unsigned member = 1; member < size; ++member) threads_.emplace_back(&Team::serve, this, member);
}

Team::~Team() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  started_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Team::serve(unsigned member) {
  std::unique_lock lock(mutex_);
  while (true) {
    started_.wait(lock, [&] { return stopping_ || next_ < count_; });
    if (stopping_) return;
    ++busy_;
    lock.unlock();
    take_tasks(member, {});
    lock.lock();
    if (--busy_ == 0) ended_.notify_one();
  }
}

void Team::take_tasks(unsigned member, const std::function<void()>& first) {
  try {
    if (first) first();
    for (size_t index = next_++; index < count_; index = next_++) (*task_)(index, member);
  } catch (...) {
    const std::lock_guard lock(mutex_);
    if (!error_) error_ = std::current_exception();
    next_ = count_;
  }
}

void Team::run(size_t count, const Task& task, const std::function<void()>& meanwhile) {
  std::unique_lock lock(mutex_);
  task_ = &task;
  count_ = count;
  next_ = 0;
  lock.unlock();
  started_.notify_all();
  take_tasks(0, meanwhile);
  lock.lock();
  ended_.wait(lock, [&] { return busy_ == 0; });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Team::run_in_order(size_t count, size_t window, const Task& produce,
                        const std::function<void(size_t)>& consume, const std::function<void()>& meanwhile) {
  std::mutex mutex;
  std::condition_variable advanced;
  std::vector<bool> produced(window);
  size_t consumed = 0;
  bool failed = false;

  const auto step = [&](size_t index, unsigned member) {
    std::unique_lock lock(mutex);
    advanced.wait(lock, [&] { return failed || index < consumed + window; });
    if (failed) return;
    lock.unlock();
    produce(index, member);
    lock.lock();
    produced[index % window] = true;
    // Whoever produces the oldest index consumes it and all that is ready behind it, so nobody waits a turn.
    for (; index == consumed && produced[index % window]; ++index) {
      lock.unlock();
      consume(index);
      lock.lock();
      produced[index % window] = false;
      ++consumed;
      advanced.notify_all();
    }
  };
  const auto guarded_step = [&](size_t index, unsigned member) {
    try {
      step(index, member);
    } catch (...) {
      const std::lock_guard lock(mutex);
      failed = true;
      advanced.notify_all();
      throw;
    }
  };
  run(count, guarded_step, meanwhile);
}

}  // namespace bvpfs
