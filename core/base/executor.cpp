#include "core/base/executor.h"

#include <sched.h>

#include <algorithm>
#include <atomic>

#include "core/base/error.h"

namespace bvpfs {

unsigned usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores)
                                                         : std::thread::hardware_concurrency();
}

// With one thread from the start, a job is never left with none.
Executor::Threads::Threads(unsigned max_threads) : max_threads_(max_threads) {
  const Lock lock(mutex_);
  threads_.emplace_back([this] { work(); });
  starting_ = 1;
}

Executor::Threads::~Threads() {
  Lock lock(mutex_);
  is_stopping_ = true;
  std::vector<std::thread> threads = std::move(threads_);
  wake_.notify_all();
  lock.unlock();
  for (std::thread& thread : threads) thread.join();
}

void Executor::Threads::wake_one() try {
  if (idle_ > 0) {
    --idle_;
    ++waking_;
    wake_.notify_one();
  } else if (threads_.size() < max_threads_ && !is_stopping_) {
    threads_.emplace_back([this] { work(); });
    ++starting_;
  }
} catch (const std::system_error&) {
  // A container may allow fewer threads than it shows cores. The job is queued, and those we have will do it.
}

void Executor::Threads::post(Urgency urgency, Job job) {
  const NoFailAllocations no_fail;
  const Lock lock(mutex_);
  queues_[static_cast<int>(urgency)].jobs.push_back(std::move(job));
  if (waking_ + starting_ < queues_[0].jobs.size() + queues_[1].jobs.size()) wake_one();
}

void Executor::Threads::share(Urgency urgency, unsigned hands, Step step) {
  const NoFailAllocations no_fail;
  auto shared = std::make_shared<Step>(std::move(step));
  const Lock lock(mutex_);
  queues_[static_cast<int>(urgency)].steps.push_back(std::move(shared));
  for (; hands > 0 && sharing_ + waking_ + starting_ < max_threads_ - 1; --hands) wake_one();
}

void Executor::Threads::take_step(const std::shared_ptr<Step>& step, size_t from) {
  if ((*step)()) return;
  const Lock lock(mutex_);
  auto& steps = queues_[from].steps;
  if (!steps.empty() && steps.front() == step) steps.pop_front();
}

bool Executor::Threads::help() {
  const NoFailAllocations no_fail;
  Lock lock(mutex_);
  const size_t from = queues_[0].steps.empty() ? 1 : 0;
  if (queues_[from].steps.empty()) return false;
  const std::shared_ptr<Step> step = queues_[from].steps.front();
  lock.unlock();
  take_step(step, from);
  return true;
}

void Executor::Threads::work() {
  pthread_setname_np(pthread_self(), "bvpfs-work");
  const NoFailAllocations no_fail;
  Lock lock(mutex_);
  --starting_;
  while (true) {
    // Steps may wait for each other, so one thread is always left for jobs.
    const bool may_share = sharing_ < max_threads_ - 1;
    const bool is_demand = !queues_[0].jobs.empty() || (may_share && !queues_[0].steps.empty());
    const size_t from = is_demand ? 0 : 1;
    Queue& queue = queues_[from];
    Job job;
    std::shared_ptr<Step> step;
    if (!queue.jobs.empty()) {
      job = std::move(queue.jobs.front());
      queue.jobs.pop_front();
    } else if (may_share && !queue.steps.empty()) {
      step = queue.steps.front();
    } else if (is_stopping_) {
      return;
    } else {
      ++idle_;
      do lock.wait(wake_);
      while (waking_ == 0 && !is_stopping_);
      waking_ > 0 ? --waking_ : --idle_;
      continue;
    }
    // A thread that was woken for a job may have met a more urgent step first.
    if (step && waking_ + starting_ < queues_[1].jobs.size()) wake_one();

    const unsigned is_sharing = step ? 1 : 0;
    sharing_ += is_sharing;
    lock.unlock();
    step ? take_step(step, from) : job();
    // What they hold may post more work as it goes.
    job = nullptr;
    step = nullptr;
    // Prefetch can wait, and whoever shares this core is probably the reader or the thread that answers it.
    if (!is_demand) std::this_thread::yield();
    lock.lock();
    sharing_ -= is_sharing;
  }
}

Executor::Executor(unsigned cores) : cores_(cores), compute_(std::max(cores, 2U)) {}

Executor& Executor::instance() {
  static Executor& executor = *new Executor(usable_cores());
  return executor;
}

void Executor::for_each(size_t count, const std::function<void(size_t)>& task, const Job& meanwhile) {
  // A thread may come after the return. It then draws no index, and so touches only this.
  struct Progress {
    std::atomic<size_t> drawn = 0;
    std::atomic<size_t> done = 0;
    std::atomic<bool> has_failed = false;
    std::exception_ptr error;

    void note(std::exception_ptr failure) {
      if (failure && !has_failed.exchange(true)) error = std::move(failure);
    }
  };
  const auto progress = std::make_shared<Progress>();
  const auto do_next = [progress, count, &task] {
    const size_t index = progress->drawn++;
    if (index >= count) return false;
    if (!progress->has_failed) progress->note(failure_of([&] { task(index); }));
    if (++progress->done == count) progress->done.notify_one();
    return true;
  };
  const size_t hands = std::min<size_t>(cores_, count + (meanwhile ? 1 : 0));
  if (hands > 1) share(Urgency::demand, hands - 1, do_next);
  if (meanwhile) progress->note(failure_of(meanwhile));
  while (do_next()) {
  }
  for (size_t done = progress->done; done < count; done = progress->done) progress->done.wait(done);
  if (progress->error) std::rethrow_exception(std::exchange(progress->error, nullptr));
}

void Executor::for_each_in_order(size_t count, size_t window, const std::function<void(size_t)>& produce,
                                 const std::function<void(size_t)>& consume, const Job& meanwhile) {
  struct Order {
    Mutex mutex;
    std::condition_variable advanced;
    std::vector<bool> produced GUARDED_BY(mutex);
    size_t consumed GUARDED_BY(mutex) = 0;
    bool has_failed GUARDED_BY(mutex) = false;
  } order{.produced = std::vector<bool>(window)};

  const auto take_turn = [&](size_t index) {
    Lock lock(order.mutex);
    while (!order.has_failed && index >= order.consumed + window) lock.wait(order.advanced);
    if (order.has_failed) return;
    lock.unlock();
    produce(index);
    lock.lock();
    order.produced[index % window] = true;
    // Whoever produces the oldest index consumes it and all that is ready behind it, so nobody waits a turn.
    for (; index == order.consumed && order.produced[index % window]; ++index) {
      lock.unlock();
      consume(index);
      lock.lock();
      order.produced[index % window] = false;
      ++order.consumed;
      order.advanced.notify_all();
    }
  };
  // After a failure for_each() passes over tasks, which those behind them must not wait for.
  const auto guarded = [&](const auto& action) {
    const std::exception_ptr error = failure_of(action);
    if (!error) return;
    const Lock lock(order.mutex);
    order.has_failed = true;
    order.advanced.notify_all();
    std::rethrow_exception(error);
  };
  for_each(
      count, [&](size_t index) { guarded([&] { take_turn(index); }); },
      meanwhile ? Job([&] { guarded(meanwhile); }) : Job());
}

}  // namespace bvpfs
