// Collects the deliveries of fetches, for threads that wait for them.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "core/volume/store.h"

namespace bvpfs {

// They are taken in the order in which they come: waiting for a particular one while others hold memory could
// stall the transfer. It may be destroyed with fetches pending. Thread-safe.
class Inbox {
 public:
  struct Arrival {
    size_t label;
    Delivery delivery;
  };

  Fetch fetch(const MemberRead& what, size_t label) const {
    return {what, [state = state_, label](Delivery delivery) {
              const std::lock_guard lock(state->mutex);
              state->queue.push_back({label, std::move(delivery)});
              state->arrived.notify_one();
            }};
  }

  Arrival take() {
    std::unique_lock lock(state_->mutex);
    state_->arrived.wait(lock, [this] { return !state_->queue.empty(); });
    Arrival first = std::move(state_->queue.front());
    state_->queue.pop_front();
    return first;
  }

 private:
  struct State {
    std::mutex mutex;
    std::condition_variable arrived;
    std::deque<Arrival> queue;
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace bvpfs
