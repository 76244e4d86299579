#include "core/base/share_out.h"

#include <atomic>
#include <exception>
#include <utility>

namespace bvpfs {

void share_out(Workers& workers, uint64_t count, const std::function<void(uint64_t)>& step) {
  // A worker may come after the return. It then draws no index, and so touches only this.
  struct Progress {
    std::atomic<uint64_t> drawn = 0;
    std::atomic<uint64_t> done = 0;
    std::atomic<bool> has_failed = false;
    std::exception_ptr error;
  };
  const auto progress = std::make_shared<Progress>();
  const auto do_next = [progress, count, &step] {
    const uint64_t index = progress->drawn++;
    if (index >= count) return false;
    try {
      if (!progress->has_failed) step(index);
    } catch (...) {
      if (!progress->has_failed.exchange(true)) progress->error = std::current_exception();
    }
    if (++progress->done == count) progress->done.notify_one();
    return true;
  };

  const auto hands = static_cast<unsigned>(std::min<uint64_t>(workers.size(), count));
  if (hands > 1) workers.share(Urgency::demand, hands - 1, do_next);
  while (do_next()) {
  }
  for (uint64_t done = progress->done; done < count; done = progress->done) progress->done.wait(done);
  if (progress->error) std::rethrow_exception(std::exchange(progress->error, nullptr));
}

}  // namespace bvpfs
