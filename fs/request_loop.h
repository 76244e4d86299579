// The threads that take requests from the kernel.
#pragma once

#include <functional>

namespace bvpfs {

// One thread's way to take requests.
struct Receiver {
  std::function<int()> receive;  // a size, 0 once unmounted, or -errno; -EAGAIN if there is no request
  std::function<void()> process;
  std::function<bool()> help;  // a moment's other work, between requests; false if there is none
};

// From now on SIGINT, SIGTERM and SIGHUP end run_request_loop(), even one that has not begun, and not the
// process.
void catch_stop_signals();

// Serves `descriptor` until it is unmounted or a stop signal has come.
void run_request_loop(int descriptor, const std::function<Receiver()>& new_receiver);

}  // namespace bvpfs
