// Loops that run on several threads.
#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace bvpfs {

// The calling thread is member 0. One loop runs at a time.
class Team {
 public:
  using Task = std::function<void(size_t index, unsigned member)>;

  explicit Team(unsigned size);
  ~Team();

  unsigned size() const { return threads_.size() + 1; }

  // Runs `task` for each index below `count`. The caller does `meanwhile` before it joins in. After an
  // exception no more tasks start, and it is thrown here once the others have ended.
  void run(size_t count, const Task& task, const std::function<void()>& meanwhile = {});

  // The same, and calls `consume` for each produced index, in rising order and one at a time. No index is
  // produced until the one `window` before it has been consumed.
  void run_in_order(size_t count, size_t window, const Task& produce,
                    const std::function<void(size_t)>& consume, const std::function<void()>& meanwhile = {});

 private:
  void serve(unsigned member);
  void take_tasks(unsigned member, const std::function<void()>& first);

  std::mutex mutex_;
  std::condition_variable started_;
  std::condition_variable ended_;
  const Task* task_ = nullptr;
  size_t count_ = 0;
  std::atomic<size_t> next_ = 0;
  unsigned busy_ = 0;
  bool stopping_ = false;
  std::exception_ptr error_;
  std::vector<std::thread> threads_;
};

}  // namespace bvpfs
