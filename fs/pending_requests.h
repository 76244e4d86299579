// Requests that are answered later, and the thread that frees their callers.
//
// The kernel's interrupts cannot say when to give up on a request. Readahead and direct reads get none, not
// even for SIGKILL, while other requests get one for any signal, and no program expects EINTR from a disk. So
// the watchdog looks at the signals of each caller that waits.
#pragma once

#include <boost/intrusive/list.hpp>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <thread>

#include "core/base/mutex.h"
#include "fs/caller.h"

struct fuse_req;

namespace bvpfs {

// Thread-safe.
class PendingRequests {
 public:
  class Request : public boost::intrusive::list_base_hook<> {
   public:
    // `on_interrupt` runs, under our lock, if it is taken from a caller that may go on.
    Request(PendingRequests& all, fuse_req* handle, const Caller& caller,
            std::function<void()> on_interrupt = {});
    Request(const Request&) = delete;
    ~Request();

    // The handle, for the first to ask only, who must reply to it. That may have been the watchdog.
    fuse_req* claim();
    bool is_claimed() const;

   private:
    friend class PendingRequests;

    PendingRequests& all_;
    fuse_req* handle_ GUARDED_BY(all_.mutex_);
    const Caller caller_;
    const std::function<void()> on_interrupt_;
    unsigned ticks_ GUARDED_BY(all_.mutex_) = 0;  // of the watchdog, since it came
  };

  struct Actions {
    std::function<bool(fuse_req*)> is_interrupted;
    std::function<void(fuse_req*)> cancel;
  };

  explicit PendingRequests(Actions actions);
  // Waits until every Request has gone.
  ~PendingRequests();

 private:
  void watch();
  bool is_done() const REQUIRES(mutex_) { return is_stopping_ && alive_ == 0; }
  // False once it is done.
  bool await_tick() EXCLUDES(mutex_);
  void free_callers() EXCLUDES(mutex_);
  void sleep_while_idle() EXCLUDES(mutex_);

  const Actions actions_;
  mutable Mutex mutex_;
  std::condition_variable changed_;
  boost::intrusive::list<Request> unclaimed_ GUARDED_BY(mutex_);
  std::map<pid_t, unsigned> freed_ GUARDED_BY(mutex_);  // threads, and the ticks since
  size_t alive_ GUARDED_BY(mutex_) = 0;
  bool has_had_request_ GUARDED_BY(mutex_) = false;  // since the last tick
  bool is_asleep_ GUARDED_BY(mutex_) = false;
  bool is_stopping_ GUARDED_BY(mutex_) = false;
  std::thread watchdog_;
};

}  // namespace bvpfs
