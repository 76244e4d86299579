#pragma once

#include <functional>
#include <thread>

namespace bvpfs {

// While it lives, SIGINT, SIGTERM, SIGHUP and SIGQUIT run `clean_up` on a thread of their own, however the
// others are blocked, and then end the process as they would have. Destruction runs it too. One at a time.
class CleanUpOnExit {
 public:
  explicit CleanUpOnExit(std::function<void()> clean_up);
  ~CleanUpOnExit();

 private:
  std::thread watcher_;
};

}  // namespace bvpfs
