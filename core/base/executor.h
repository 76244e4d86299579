// The threads that do a process's work.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "core/base/mutex.h"

namespace bvpfs {

// The cores that this process may run on.
unsigned usable_cores();

enum class Urgency { demand, prefetch };

// Thread-safe. Threads start as work calls for them. Jobs must not throw, and their allocations do not fail.
class Executor {
 public:
  using Job = std::function<void()>;
  // Does a little, and returns false once there is no more. It may be called after that too.
  using Step = std::function<bool()>;
  enum class Wait { disk, network };

  explicit Executor(unsigned cores);
  // The process's own. It starts threads, so a daemon forks first.
  static Executor& instance();

  unsigned cores() const { return cores_; }

  void post(Urgency urgency, Job job) { compute_.post(urgency, std::move(job)); }
  // For a job that mostly waits, or is long. Each kind has its own threads, so that no number of stalled
  // servers holds up a local file.
  void post_waiting(Wait wait, Job job) {
    (wait == Wait::disk ? disk_ : network_).post(Urgency::demand, std::move(job));
  }
  // Has up to `hands` more threads take steps. One core is left to the caller, who is expected to take steps
  // too. Between steps, demand overtakes prefetch.
  void share(Urgency urgency, unsigned hands, Step step) { compute_.share(urgency, hands, std::move(step)); }
  // Takes one shared step on the calling thread. False if there is none.
  bool help() { return compute_.help(); }

  // Runs `task` for each index below `count`, on this thread and on whichever others come in time, so busy
  // threads delay nothing. This thread does `meanwhile` first. After an exception no more tasks start, and it
  // is thrown here once the others have ended.
  void for_each(size_t count, const std::function<void(size_t)>& task, const Job& meanwhile = {});
  // The same, and calls `consume` for each produced index, in rising order and one at a time. No index is
  // produced until the one `window` before it has been consumed.
  void for_each_in_order(size_t count, size_t window, const std::function<void(size_t)>& produce,
                         const std::function<void(size_t)>& consume, const Job& meanwhile = {});

 private:
  class Threads {
   public:
    explicit Threads(unsigned max_threads);
    ~Threads();  // finishes all jobs

    void post(Urgency urgency, Job job);
    void share(Urgency urgency, unsigned hands, Step step);
    bool help();

   private:
    struct Queue {
      std::deque<Job> jobs;
      std::deque<std::shared_ptr<Step>> steps;
    };

    void wake_one() REQUIRES(mutex_);
    void take_step(const std::shared_ptr<Step>& step, size_t from) EXCLUDES(mutex_);
    void work();

    const unsigned max_threads_;
    Mutex mutex_;
    std::condition_variable wake_;
    Queue queues_[2] GUARDED_BY(mutex_);  // by Urgency
    unsigned idle_ GUARDED_BY(mutex_) = 0;
    unsigned waking_ GUARDED_BY(mutex_) = 0;
    unsigned starting_ GUARDED_BY(mutex_) = 0;
    unsigned sharing_ GUARDED_BY(mutex_) = 0;  // threads that are taking steps
    bool is_stopping_ GUARDED_BY(mutex_) = false;
    std::vector<std::thread> threads_ GUARDED_BY(mutex_);
  };

  const unsigned cores_;
  Threads compute_;
  Threads disk_{64};
  Threads network_{256};
};

}  // namespace bvpfs
