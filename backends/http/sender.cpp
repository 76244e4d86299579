#include "backends/http/sender.h"

namespace bvpfs {

// How often a request tells the planner what has arrived.
constexpr uint64_t kProgressStep = 128 * kKiB;

void Sender::send(const Resource& resource, Request request, uint64_t expected_bytes,
                  std::function<void(uint64_t)> progress, std::function<void(const Outcome&)> end) {
  struct State {
    Lane& lane;
    LinkWindow::Flight flight;
    std::function<void(uint64_t)> progress;
    uint64_t received = 0;  // for the Transport's thread

    void report(uint64_t bytes) {
      lane.window.advance(flight, bytes);
      if (progress) progress(bytes);
    }
  };
  Lane& lane = lane_of(resource);
  const auto state =
      std::make_shared<State>(State{lane, lane.window.start(expected_bytes), std::move(progress)});

  if (!request.target) {
    request.target = resource.target;
    request.expected = *resource.version;
  }
  request.begin = [state, begin = std::move(request.begin)](const ObservedVersion& observed, bool whole,
                                                            bool is_web_page) {
    state->flight.answered = Clock::now();
    return !begin || begin(observed, whole, is_web_page);
  };
  request.data = [this, state, data = std::move(request.data)](Bytes bytes) {
    data(bytes);
    const uint64_t before = std::exchange(state->received, state->received + bytes.size());
    if (state->received / kProgressStep == before / kProgressStep) return;
    planner_.post([state, received = state->received] { state->report(received); });
  };
  request.end = [this, state, on_end = std::move(end)](Outcome outcome) mutable {
    planner_.post([this, state, conclusion = std::move(on_end), result = std::move(outcome)] {
      state->report(state->received);
      state->lane.window.end(state->flight);
      state->lane.window.throttle = result.throttle;
      conclusion(result);
      if (result.server_is_silent) on_silence_(state->lane, *result.error);
    });
  };
  transport_.start(std::move(request));
}

}  // namespace bvpfs
