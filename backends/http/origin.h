// What has been learnt of one server, and how hard it may be pressed. For the Transport's thread only.
#pragma once

#include <memory>
#include <string>

#include "backends/http/request.h"

namespace bvpfs {

class Origin {
 public:
  // Counts one attempt, for as long as it lives.
  struct Release {
    void operator()(unsigned* count) const { --*count; }
  };
  using Slot = std::unique_ptr<unsigned, Release>;

  Origin(std::string name, Clock::duration timeout) : name_(std::move(name)), timeout_(timeout) {}

  // Null if an attempt must wait, for another to end or until paused_until().
  Slot take_slot(Clock::time_point now, bool is_retry);
  // For an attempt that is left waiting for its first byte while another is made. Null if enough are.
  Slot take_standby_slot();
  Clock::time_point paused_until() const { return paused_until_; }
  Throttle throttle(Clock::time_point now) const;

  // How long an attempt may be silent, after `stalls` in a row that were.
  Clock::duration patience(int stalls) const;
  // Time before this does not count towards a timeout.
  Clock::time_point excused_until() const { return excused_until_; }
  Clock::time_point last_progress() const { return last_progress_; }
  const std::string& last_failure() const { return last_failure_; }

  void note_response();
  void note_pause(Clock::duration pause);  // in a response that then went on
  void note_late_answer(Clock::duration wait);
  void note_progress(Clock::time_point now);
  void note_success(Clock::time_point now);
  // For 429 or 503, once the attempt's slot is free. `told` is its Retry-After, or zero.
  void note_overload(Clock::time_point now, Clock::duration told);
  // `waited` is how long the request has gone without data. Says in the log when an outage begins.
  void note_failure(Clock::time_point now, Clock::duration waited, const std::string& reason);

  bool has_answered = false;
  std::string s3_region;

 private:
  bool is_down(Clock::time_point now) const;

  const std::string name_;
  const Clock::duration timeout_;

  Clock::time_point last_progress_;
  Clock::duration longest_pause_{};  // of late
  std::string last_failure_;         // since the last progress
  bool has_logged_wait_ = false;

  unsigned attempts_ = 0;
  unsigned standbys_ = 0;
  unsigned limit_ = Throttle().max_requests;
  Clock::time_point limit_changed_;
  Clock::time_point sparing_until_;
  unsigned overloads_in_a_row_ = 0;

  Clock::time_point paused_until_;
  Clock::time_point excused_until_;
  unsigned pauses_in_a_row_ = 0;
};

}  // namespace bvpfs
