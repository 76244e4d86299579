#include "backends/http/origin.h"

#include <algorithm>

#include "core/base/log.h"

namespace bvpfs {
namespace {

using namespace std::chrono_literals;

constexpr auto kOutageAfter = 2s;
// Retries at once to a server that is down. More would take the connections that other servers need.
constexpr unsigned kMaxProbes = 4;
constexpr unsigned kMaxStandbys = 4;
constexpr auto kRaiseLimitEvery = 500ms;
constexpr auto kSpareRequestsFor = 10min;
constexpr auto kMaxPause = 5min;
// A server that only ever says to come back later is down.
constexpr unsigned kMaxExcusedPauses = 3;

Origin::Slot counted(unsigned& count) {
  return Origin::Slot(&++count);
}

}  // namespace

bool Origin::is_down(Clock::time_point now) const {
  return !last_failure_.empty() && now - last_progress_ > kOutageAfter;
}

Origin::Slot Origin::take_slot(Clock::time_point now, bool is_retry) {
  const unsigned limit = is_retry && is_down(now) ? std::min(limit_, kMaxProbes) : limit_;
  return now >= paused_until_ && attempts_ < limit ? counted(attempts_) : nullptr;
}

Origin::Slot Origin::take_standby_slot() {
  return standbys_ < kMaxStandbys ? counted(standbys_) : nullptr;
}

Throttle Origin::throttle(Clock::time_point now) const {
  return {limit_, now < sparing_until_};
}

// A server that is known to be quick gets many short tries, since one that stalls now and then must not use
// up the timeout. After those, the tries grow in case it is only slow.
Clock::duration Origin::patience(int stalls) const {
  constexpr int kShortTries = 5;
  const Clock::duration least = std::clamp<Clock::duration>(timeout_ / 30, 200ms, 1s);
  const int doublings = has_answered ? stalls - kShortTries : stalls + 1;
  return std::max({least * (1 << std::clamp(doublings, 0, 3)), std::min(4 * longest_pause_, timeout_ / 2),
                   longest_pause_ + longest_pause_ / 2});
}

void Origin::note_response() {
  longest_pause_ -= longest_pause_ / 16;
}

void Origin::note_pause(Clock::duration pause) {
  longest_pause_ = std::max(longest_pause_, pause);
}

// The other requests were cut off too early, which is no fault of the server's.
void Origin::note_late_answer(Clock::duration wait) {
  if (wait > patience(0)) excused_until_ = std::max(excused_until_, Clock::now());
  note_pause(wait);
}

void Origin::note_progress(Clock::time_point now) {
  last_progress_ = now;
  last_failure_.clear();
  pauses_in_a_row_ = 0;
  // What was on its way before a pause began does not end it.
  if (now >= paused_until_ && std::exchange(has_logged_wait_, false))
    log(Severity::notice, name_ + " answers again");
}

void Origin::note_success(Clock::time_point now) {
  note_progress(now);
  overloads_in_a_row_ = 0;
  if (now - limit_changed_ < kRaiseLimitEvery) return;
  limit_ = std::min(limit_ + 1 + limit_ / 2, Throttle().max_requests);
  limit_changed_ = now;
}

void Origin::note_overload(Clock::time_point now, Clock::duration told) {
  if (told > 0s) {
    if (now >= paused_until_) ++pauses_in_a_row_;
    paused_until_ = std::max(paused_until_, now + std::min<Clock::duration>(told, kMaxPause));
    if (pauses_in_a_row_ <= kMaxExcusedPauses) excused_until_ = paused_until_;
    sparing_until_ = now + kSpareRequestsFor;
  }
  // One refusal among many answers may be chance. What the server is still working on is what it can take.
  if (++overloads_in_a_row_ < 2 && attempts_ + 1 < limit_) return;
  limit_ = std::clamp(attempts_, 1U, limit_);
  limit_changed_ = now;
  sparing_until_ = now + kSpareRequestsFor;
}

void Origin::note_failure(Clock::time_point now, Clock::duration waited, const std::string& reason) {
  last_failure_ = reason;
  const auto pause = std::chrono::ceil<std::chrono::seconds>(paused_until_ - now);
  const bool is_long = pause >= kOutageAfter || (waited >= kOutageAfter && is_down(now));
  if (!is_long || std::exchange(has_logged_wait_, true)) return;
  log(Severity::warning, fmt::format("waiting for {}: {}{}", name_, reason,
                                     pause > 0s ? fmt::format(", and to wait {} s", pause.count()) : ""));
}

}  // namespace bvpfs
