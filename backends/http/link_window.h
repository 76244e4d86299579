// How much to have in flight to one server: enough to fill the link, and little more, since demand has to
// share the link with all of it. The window follows the product of the measured rate and round trip.
#pragma once

#include <algorithm>

#include "backends/http/request.h"

namespace bvpfs {

class LinkWindow {
 public:
  struct Flight {
    uint64_t expected = 0;
    uint64_t received = 0;
    uint64_t total_before = 0;
    bool found_link_busy = false;
    Clock::time_point start = Clock::now();
    std::optional<Clock::time_point> answered;  // for the Transport's thread, until the request ends
  };

  Throttle throttle;

  bool is_idle() const { return requests_ == 0; }
  // One more than the server takes may be a reader's, in case one of the others is stuck.
  bool has_room(Urgency urgency) const {
    const unsigned most = throttle.max_requests;
    return urgency == Urgency::demand ? requests_ < std::min(most + 1, 120U) && bytes_ < 2 * window_
                                      : requests_ < std::min(most, 100U) && bytes_ < window_;
  }

  Flight start(uint64_t expected) {
    const Flight flight{
        .expected = expected, .total_before = total_, .found_link_busy = bytes_ >= window_ / 2};
    ++requests_;
    bytes_ += expected;
    return flight;
  }

  void advance(Flight& flight, uint64_t received) {
    bytes_ -= std::min(received, flight.expected) - std::min(flight.received, flight.expected);
    total_ += received - flight.received;
    flight.received = received;
  }

  void end(const Flight& flight) {
    --requests_;
    bytes_ -= flight.expected - std::min(flight.received, flight.expected);
    if (!flight.answered) return;
    round_trip_ = std::min(round_trip_, Seconds(*flight.answered - flight.start));
    // A link with little to do says nothing of what it could do.
    if (!flight.found_link_busy) return;
    const double per_round_trip =
        static_cast<double>(total_ - flight.total_before) * (round_trip_ / (Clock::now() - flight.start));
    const uint64_t fitting = std::clamp(static_cast<uint64_t>(3 * per_round_trip), 3 * kMiB, 48 * kMiB);
    window_ = (3 * window_ + fitting) / 4;
  }

 private:
  using Seconds = std::chrono::duration<double>;

  uint64_t window_ = 8 * kMiB;
  uint64_t bytes_ = 0;  // asked for and not yet here
  uint64_t total_ = 0;
  unsigned requests_ = 0;
  Seconds round_trip_ = Seconds::max();
};

}  // namespace bvpfs
