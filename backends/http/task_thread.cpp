#include "backends/http/task_thread.h"

#include <csignal>

#include "core/base/memory_reserve.h"

namespace bvpfs {

std::thread start_thread(std::function<void()> body) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  std::thread thread([run = std::move(body)] {
    const NoFailAllocations no_fail;
    run();
  });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

TaskThread::TaskThread(Chore chore) : chore_(std::move(chore)), thread_(start_thread([this] { run(); })) {}

void TaskThread::post(std::function<void()> task) {
  const Lock lock(mutex_);
  if (finished_) return;
  tasks_.push_back(std::move(task));
  wake_.notify_one();
}

void TaskThread::finish() {
  {
    const Lock lock(mutex_);
    finishing_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void TaskThread::run() {
  std::optional<std::chrono::milliseconds> pause;
  while (true) {
    std::vector<std::function<void()>> batch;
    {
      Lock lock(mutex_);
      const auto until = std::chrono::steady_clock::now() + pause.value_or(std::chrono::hours(1));
      while (!finishing_ && tasks_.empty() && lock.wait_until(wake_, until)) continue;
      finished_ = finishing_ && tasks_.empty();
      if (finished_) return;
      batch.swap(tasks_);
    }
    for (std::function<void()>& task : batch) {
      task();
      task = nullptr;  // what it holds may be a buffer that others wait for
    }
    if (chore_) pause = chore_();
  }
}

}  // namespace bvpfs
