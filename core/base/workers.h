// The threads that decode.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "core/volume/store.h"

namespace bvpfs {

// The cores that this process may run on.
unsigned usable_cores();

// Thread-safe. Threads start as work calls for them.
class Workers {
 public:
  // Does one small step, and returns false once there are no more. Must not throw; nor do its allocations.
  using Job = std::function<bool()>;

  explicit Workers(unsigned max_threads);
  ~Workers();  // finishes all jobs

  unsigned size() const { return max_threads_; }

  // Runs `job` on one thread, once.
  void post(Urgency urgency, std::function<void()> job);
  // Steps through `job` on many threads at once, waking up to `hands` for it. Between steps, demand overtakes
  // prefetch.
  void share(Urgency urgency, unsigned hands, Job job);

  // Takes one step of the most urgent job on the calling thread. False if there is no job.
  bool help();

 private:
  struct Entry {
    Job job;
    bool is_shared;
  };

  void enqueue(Urgency urgency, unsigned hands, Entry entry);
  bool add_thread();
  bool step(std::unique_lock<std::mutex>& lock);
  void work();

  const unsigned max_threads_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::shared_ptr<Entry>> queues_[2];  // by Urgency
  unsigned idle_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace bvpfs
