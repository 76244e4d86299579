// A reader waits for each answer, so its speed is set by how long two sleeping threads take to wake: ours,
// and then its own. One thread, the leader, therefore takes all requests. Between them it decodes ahead, and
// with nothing to decode it polls for a moment before it sleeps. Another thread takes over only if the leader
// is stuck in one request, or if requests queue up while there are cores to spare.
#include "fs/request_loop.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <thread>
#include <vector>

#include "core/base/error.h"
#include "core/base/executor.h"
#include "core/base/mutex.h"

namespace bvpfs {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto kPollFor = 100us;
constexpr unsigned kBacklogForAnotherThread = 8;
constexpr auto kLongRequest = 2ms;

// Readable once the loop should stop.
int stop_event() {
  static const int descriptor = eventfd(0, EFD_CLOEXEC);
  return descriptor;
}
std::atomic<bool> is_stopping = false;

void stop(int = 0) {
  const int saved = errno;
  is_stopping = true;
  eventfd_write(stop_event(), 1);
  errno = saved;
}

class Loop {
 public:
  explicit Loop(int descriptor) : descriptor_(descriptor) {}

  void run(const Receiver& receiver) {
    pthread_setname_np(pthread_self(), "bvpfs-fuse");
    const NoFailAllocations no_fail;
    while (become_leader()) lead(receiver);
    wake_follower();
  }

 private:
  // Returns when another thread has taken over, or the loop is stopping.
  void lead(const Receiver& receiver) {
    unsigned backlog = 0;
    Clock::time_point last_work = Clock::now();
    while (!is_stopping) {
      const int result = receiver.receive();
      if (result == -ENOMEM) return step_down();
      if (result <= 0 && result != -EAGAIN && result != -EINTR) return stop();
      backlog = result > 0 ? backlog + 1 : 0;

      is_led_ = false;
      if (backlog % kBacklogForAnotherThread == 0 && backlog > 0 && cores_ > 2) wake_follower();
      if (result > 0) receiver.process();
      const bool has_worked = result > 0 || receiver.help();
      ++turns_;
      if (is_led_.exchange(true)) return;

      // On a single core, polling would only keep the reader from running.
      if (!has_worked && (cores_ == 1 || Clock::now() - last_work >= kPollFor)) sleep_until_request();
      if (has_worked) last_work = Clock::now();
    }
  }

  // libfuse allocates a thread's buffer when it first receives. Some other thread has one already.
  void step_down() {
    is_led_ = false;
    wake_follower();
    std::this_thread::sleep_for(kLongRequest);
  }

  void sleep_until_request() {
    pollfd events[] = {{descriptor_, POLLIN, 0}, {stop_event(), POLLIN, 0}};
    if (poll(events, 2, 100) != 0) return;
    is_idle_ = true;  // so that the watcher stops waking too
    poll(events, 2, -1);
    is_idle_ = false;
    wake_follower();
  }

  // One follower, the watcher, looks now and then whether the leader is stuck in one turn.
  bool become_leader() {
    const Lock watcher(watcher_mutex_);
    Lock lock(mutex_);
    for (uint64_t seen = turns_; !is_stopping; seen = turns_) {
      if (is_idle_) {
        lock.wait(changed_);
      } else {
        lock.wait_until(changed_, Clock::now() + kLongRequest);
      }
      if ((std::exchange(is_wanted_, false) || seen == turns_) && !is_led_.exchange(true)) return true;
    }
    return false;
  }

  void wake_follower() {
    {
      const Lock lock(mutex_);
      is_wanted_ = true;
    }
    changed_.notify_one();
  }

  const int descriptor_;
  const unsigned cores_ = usable_cores();
  std::atomic<bool> is_led_ = false;  // a thread is receiving
  std::atomic<bool> is_idle_ = false;
  std::atomic<uint64_t> turns_ = 0;
  Mutex watcher_mutex_;  // guards no data: whoever holds it is the watcher
  Mutex mutex_;
  std::condition_variable changed_;
  bool is_wanted_ GUARDED_BY(mutex_) = true;
};

}  // namespace

void catch_stop_signals() {
  stop_event();
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) std::signal(number, stop);
}

void run_request_loop(int descriptor, const std::function<Receiver()>& new_receiver) {
  if (fcntl(descriptor, F_SETFL, O_NONBLOCK) != 0) fail_errno("/dev/fuse");
  Loop loop(descriptor);
  std::vector<std::jthread> threads;
  for (unsigned count = std::clamp(usable_cores(), 4U, 16U); count > 0; --count) {
    threads.emplace_back([&] { loop.run(new_receiver()); });
  }
}

}  // namespace bvpfs
