#include "tools/cli/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/text.h"

namespace bvpfs {

ProgressBar::ProgressBar(std::string label, uint64_t total_bytes)
    : label_(std::move(label)),
      total_(std::max<uint64_t>(total_bytes, 1)),
      on_terminal_(isatty(STDERR_FILENO)) {}

ProgressBar::~ProgressBar() {
  if (drawn_ != start_) std::fputs("\r\033[K", stderr);
}

void ProgressBar::advance(uint64_t bytes) {
  if (!on_terminal_) return;
  const Lock lock(mutex_);
  done_ = std::min(done_ + bytes, total_);
  const Clock::time_point now = Clock::now();
  if (now - drawn_ < std::chrono::milliseconds(100)) return;
  drawn_ = now;

  constexpr int kWidth = 24;
  const double fraction = static_cast<double>(done_) / static_cast<double>(total_);
  const double rate = static_cast<double>(done_) / std::chrono::duration<double>(now - start_).count();
  fmt::print(stderr, "\r{} [{:<{}}] {:3.0f}% of {}, {}/s\033[K", label_,
             std::string(static_cast<size_t>(fraction * kWidth), '#'), kWidth, fraction * 100,
             format_size(total_), format_size(static_cast<uint64_t>(rate)));
}

}  // namespace bvpfs
