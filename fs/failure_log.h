#pragma once

#include <chrono>
#include <mutex>
#include <string>

#include "core/log.h"

namespace bvpfs {

// Logs failed requests without flooding the log: the kernel repeats each failed read, and a scan over one bad
// block fails once for each of its slices. Thread-safe.
class FailureLog {
 public:
  void report(std::string message) {
    const auto now = std::chrono::steady_clock::now();
    const std::lock_guard lock(mutex_);
    if (is_closed_) return;
    if (now - window_start_ > std::chrono::seconds(1)) {
      window_start_ = now;
      lines_ = 0;
      last_.clear();
    }
    if (message == last_ || ++lines_ > kMostLinesASecond) return;
    log(Severity::error, message);
    last_ = std::move(message);
  }

  // What fails from now on does so because we are stopping.
  void close() {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
  }

 private:
  static constexpr int kMostLinesASecond = 20;

  std::mutex mutex_;
  std::chrono::steady_clock::time_point window_start_;
  int lines_ = 0;
  bool is_closed_ = false;
  std::string last_;
};

}  // namespace bvpfs
