#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "core/base/mutex.h"

namespace bvpfs {

// A bar on standard error, drawn only on a terminal and wiped on destruction. Thread-safe.
class ProgressBar {
 public:
  ProgressBar(std::string label, uint64_t total_bytes);
  ~ProgressBar();

  void advance(uint64_t bytes);

 private:
  using Clock = std::chrono::steady_clock;

  const std::string label_;
  const uint64_t total_;
  const bool on_terminal_;
  const Clock::time_point start_ = Clock::now();
  Mutex mutex_;
  uint64_t done_ GUARDED_BY(mutex_) = 0;
  Clock::time_point drawn_ GUARDED_BY(mutex_) = start_;
};

}  // namespace bvpfs
