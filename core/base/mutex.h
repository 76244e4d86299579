// Locks that Clang's -Wthread-safety can follow.
#pragma once

#include <condition_variable>
#include <mutex>

#if defined(__clang__)
#define BVPFS_LOCK_ATTRIBUTE(name) __attribute__((name))
#else
#define BVPFS_LOCK_ATTRIBUTE(name)
#endif

#define GUARDED_BY(mutex) BVPFS_LOCK_ATTRIBUTE(guarded_by(mutex))
#define REQUIRES(...) BVPFS_LOCK_ATTRIBUTE(requires_capability(__VA_ARGS__))
#define EXCLUDES(...) BVPFS_LOCK_ATTRIBUTE(locks_excluded(__VA_ARGS__))

namespace bvpfs {

class BVPFS_LOCK_ATTRIBUTE(capability("mutex")) Mutex {
 public:
  // Most are held for less time than it takes to sleep and wake, so a thread spins a little first.
  Mutex() { *mutex_.native_handle() = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP; }

  // For a lambda that runs under the lock, which the analysis cannot see.
  void assert_held() const BVPFS_LOCK_ATTRIBUTE(assert_capability(this)) {}

 private:
  friend class Lock;
  std::mutex mutex_;
};

class BVPFS_LOCK_ATTRIBUTE(scoped_lockable) Lock {
 public:
  explicit Lock(Mutex& mutex) BVPFS_LOCK_ATTRIBUTE(acquire_capability(mutex)) : lock_(mutex.mutex_) {}
  ~Lock() BVPFS_LOCK_ATTRIBUTE(release_capability()) {}

  void lock() BVPFS_LOCK_ATTRIBUTE(acquire_capability()) { lock_.lock(); }
  void unlock() BVPFS_LOCK_ATTRIBUTE(release_capability()) { lock_.unlock(); }

  // Call these in a loop that tests the condition: the analysis cannot follow a predicate.
  void wait(std::condition_variable& condition) { condition.wait(lock_); }
  // False once the time has come.
  bool wait_until(std::condition_variable& condition, std::chrono::steady_clock::time_point time) {
    return condition.wait_until(lock_, time) == std::cv_status::no_timeout;
  }

 private:
  std::unique_lock<std::mutex> lock_;
};

}  // namespace bvpfs
