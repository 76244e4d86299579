// One Request, carried through redirects, stalls and retries. For the Transport's thread only.
#pragma once

#include <random>

#include "backends/remote/attempt.h"
#include "backends/remote/body.h"
#include "core/statistics.h"

namespace bvpfs {

// What we have learnt of an origin.
struct Server {
  bool has_answered = false;
  Clock::time_point last_progress;
  Clock::duration longest_pause{};  // of late, in a response that then went on
  std::string s3_region;
};

struct TransferContext {
  CURLM* multi;
  const RemoteOptions& options;
  const Credentials& credentials;
  Statistics& statistics;
  std::map<std::string, Server> servers;
  std::minstd_rand random{std::random_device()()};
};

class Transfer {
 public:
  Transfer(Request request, TransferContext& context);

  bool has_ended() const { return has_ended_; }
  // When advance() next has something to do.
  Clock::time_point due() const;
  // Starts an attempt, or gives up on one.
  void advance(Clock::time_point now);
  // libcurl has finished the attempt.
  void conclude(CURLcode code);
  void abandon();

 private:
  const Location& location() const { return redirect_ ? *redirect_ : request_.target->location; }
  Clock::time_point deadline() const { return last_progress_ + context_.options.timeout; }
  Clock::duration patience() const;

  void start_attempt();
  void judge();
  bool take(Bytes bytes);
  void conclude_data(const Attempt& attempt, CURLcode code);
  void conclude_refusal(const Attempt& attempt);
  void conclude_failure(const Attempt& attempt, CURLcode code);
  void follow(const std::string& url);
  void retry(std::string reason, Clock::duration at_least = {});
  void forget_redirect();
  void give_up();
  void end_with(const Error& error);
  void end(Outcome outcome);

  const Request request_;
  TransferContext& context_;
  Server& server_;
  Body body_;

  std::optional<Location> redirect_;
  int hops_ = 0;      // redirects since we last asked the original URL, or used a kept one
  int failures_ = 0;  // since the last progress
  int stalls_ = 0;    // likewise
  int ignored_ranges_ = 0;
  bool changed_region_ = false;
  bool has_ended_ = false;
  std::string last_failure_;
  Clock::time_point last_progress_ = Clock::now();
  Clock::time_point next_attempt_ = last_progress_;

  // Of the current attempt.
  std::unique_ptr<Attempt> attempt_;
  Clock::time_point last_sign_of_life_;
  std::string asked_region_;
  std::optional<Body::Verdict> verdict_;
  std::optional<Error> error_;
};

}  // namespace bvpfs
