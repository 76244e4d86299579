#pragma once

#include <chrono>
#include <string>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/mutex.h"

namespace bvpfs {

// The one place where errors become errno.
inline int errno_for(const std::exception_ptr& error) {
  return cause_of(error) == Cause::stale ? ESTALE : EIO;
}

// Logs failed requests without flooding the log: the kernel repeats each failed read, and a scan over one bad
// block fails once for each of its slices. Thread-safe.
class FailureLog {
 public:
  void report(const std::string& path, const std::exception_ptr& error) {
    std::string message = fmt::format("{}: {}", path, message_of(error));
    const auto now = std::chrono::steady_clock::now();
    const Lock lock(mutex_);
    if (is_closed_) return;
    if (now - window_start_ > std::chrono::seconds(1)) {
      window_start_ = now;
      lines_ = 0;
      last_.clear();
    }
    if (message == last_ || ++lines_ > kMaxLinesASecond) return;
    log(Severity::error, message);
    last_ = std::move(message);
  }

  // For a read that is tried again.
  void report_wait(const std::string& path, const std::exception_ptr& error) {
    const auto now = std::chrono::steady_clock::now();
    const Lock lock(mutex_);
    if (is_closed_ || now < next_wait_report_) return;
    next_wait_report_ = now + std::chrono::minutes(1);
    log(Severity::warning, fmt::format("{}: a reader is still waiting for {}", path, message_of(error)));
  }

  // What fails from now on does so because we are stopping.
  void close() {
    const Lock lock(mutex_);
    is_closed_ = true;
  }

 private:
  static constexpr int kMaxLinesASecond = 20;

  Mutex mutex_;
  std::chrono::steady_clock::time_point window_start_ GUARDED_BY(mutex_);
  std::chrono::steady_clock::time_point next_wait_report_ GUARDED_BY(mutex_);
  int lines_ GUARDED_BY(mutex_) = 0;
  bool is_closed_ GUARDED_BY(mutex_) = false;
  std::string last_ GUARDED_BY(mutex_);
};

}  // namespace bvpfs
