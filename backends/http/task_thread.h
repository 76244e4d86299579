#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <optional>
#include <thread>
#include <vector>

#include "core/base/mutex.h"

namespace bvpfs {

// A thread that takes no signals: they are for the program's own threads, and TLS writes can raise SIGPIPE.
// Its allocations do not fail.
std::thread start_thread(std::function<void()> body);

// Runs tasks one at a time, in order. They must not throw. Thread-safe.
class TaskThread {
 public:
  // Runs after each batch of tasks, and may ask to be run again after a while.
  using Chore = std::function<std::optional<std::chrono::milliseconds>()>;

  explicit TaskThread(Chore chore = {});
  ~TaskThread() { finish(); }

  // Does nothing once finish() has returned.
  void post(std::function<void()> task);
  // Waits for the task, and returns or throws what it does. For other threads, before finish().
  template <class Task>
  auto call(Task task) {
    const auto packaged = std::make_shared<std::packaged_task<decltype(task())()>>(std::move(task));
    auto result = packaged->get_future();
    post([packaged] { (*packaged)(); });
    return result.get();
  }
  // Runs what is left, and what that posts.
  void finish();

 private:
  void run();

  const Chore chore_;
  Mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::function<void()>> tasks_ GUARDED_BY(mutex_);
  bool finishing_ GUARDED_BY(mutex_) = false;
  bool finished_ GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace bvpfs
