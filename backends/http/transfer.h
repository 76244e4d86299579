// One Request, carried through redirects, stalls and retries. For the Transport's thread only.
#pragma once

#include <map>
#include <random>

#include "backends/http/attempt.h"
#include "backends/http/body.h"
#include "backends/http/origin.h"
#include "core/base/statistics.h"

namespace bvpfs {

struct TransferContext {
  CURLM* multi;
  const RemoteOptions& options;
  const Credentials& credentials;
  Statistics& statistics;
  std::map<std::string, Origin> origins;
  std::minstd_rand random{std::random_device()()};
};

class Transfer {
 public:
  Transfer(Request request, TransferContext& context);

  bool has_ended() const { return has_ended_; }
  // Gives up on an attempt that has stalled, or on the request if its time is over.
  void expire(Clock::time_point now);
  // Since when it has wanted to start an attempt, if it does.
  std::optional<Clock::time_point> ready_since(Clock::time_point now) const;
  // Starts one, if the server can take it.
  void start(Clock::time_point now);
  // When one of these next has something to do, unless another attempt ends first.
  Clock::time_point due(Clock::time_point now) const;

  // libcurl has finished the attempt with this handle.
  void conclude(const CURL* handle, CURLcode code);
  void abandon();

 private:
  // Where an attempt goes.
  struct Route {
    std::optional<Location> redirect;
    int hops = 0;  // redirects since we last asked the original URL, or used a kept one
    std::string s3_region;
  };

  // Silence cannot tell a dead connection from a slow server. So the first attempt that gets no byte is left
  // running beside the later ones, and whichever is answered first is used.
  struct Standby {
    std::unique_ptr<Attempt> attempt;
    Route route;
    Clock::time_point started;
    Origin::Slot slot;
  };

  const Location& location() const { return route_.redirect ? *route_.redirect : request_.target->location; }
  Clock::time_point deadline() const;
  Clock::time_point stall_time() const;

  void start_attempt();
  void abort_stalled_attempt(Clock::time_point now);
  void adopt_standby();
  void drop_standby();
  void judge();
  bool take(const Attempt& from, Bytes bytes);

  void conclude_data(const Attempt& attempt, CURLcode code);
  void conclude_refusal(const Attempt& attempt);
  void conclude_failure(const Attempt& attempt, CURLcode code);
  void follow(const std::string& url);
  void retry(std::string reason, Cause cause = Cause::unavailable);
  void forget_redirect();

  void give_up();
  void end_with(const Error& error);
  void end(Outcome outcome);

  const Request request_;
  TransferContext& context_;
  Origin& origin_;
  Body body_;
  Route route_;

  int failures_ = 0;  // since the last progress
  int stalls_ = 0;    // likewise
  int ignored_ranges_ = 0;
  bool changed_region_ = false;
  bool is_queued_ = false;  // it has had to make way for other requests
  bool has_ended_ = false;
  std::optional<Error> last_failure_;
  Clock::time_point last_progress_ = Clock::now();
  Clock::time_point next_attempt_ = last_progress_;

  // Of the current attempt.
  std::unique_ptr<Attempt> attempt_;
  Origin::Slot slot_;
  Clock::time_point last_sign_of_life_;
  std::optional<Body::Verdict> verdict_;
  std::optional<Error> error_;

  Standby standby_;
};

}  // namespace bvpfs
