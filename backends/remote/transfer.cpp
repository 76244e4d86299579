#include "backends/remote/transfer.h"

#include <algorithm>

namespace bvpfs {
namespace {

using namespace std::chrono_literals;

constexpr int kMostRedirects = 10;

bool carries_data(int status) {
  return status == 200 || status == 206 || status == 416;
}

bool is_unreachable(CURLcode code) {
  return code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_RESOLVE_PROXY ||
         code == CURLE_COULDNT_CONNECT || code == CURLE_SSL_CONNECT_ERROR;
}

bool is_permanent(CURLcode code) {
  return code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_URL_MALFORMAT ||
         code == CURLE_SSL_CACERT_BADFILE || code == CURLE_BAD_CONTENT_ENCODING || code == CURLE_NOT_BUILT_IN;
}

}  // namespace

Transfer::Transfer(Request request, TransferContext& context)
    : request_(std::move(request)),
      context_(context),
      server_(context.servers[request_.target->location.origin()]),
      body_(request_),
      redirect_(request_.target->redirect) {}

// How long an attempt may be silent. A server that is known to be quick gets many short tries, since one that
// stalls now and then must not use up the timeout. After those, the tries grow in case it is only slow.
Clock::duration Transfer::patience() const {
  constexpr int kShortTries = 5;
  const Clock::duration timeout = context_.options.timeout;
  const Clock::duration least = std::clamp<Clock::duration>(timeout / 30, 200ms, 1s);
  const int doublings = server_.has_answered ? stalls_ - kShortTries : stalls_ + 1;
  return std::max(least * (1 << std::clamp(doublings, 0, 16)),
                  std::min(4 * server_.longest_pause, timeout / 2));
}

Clock::time_point Transfer::due() const {
  if (!attempt_) return std::min(next_attempt_, deadline());
  const Clock::time_point stalled = last_sign_of_life_ + patience();
  return verdict_ && body_.is_catching_up() ? stalled : std::min(stalled, deadline());
}

void Transfer::advance(Clock::time_point now) {
  if (has_ended_ || now < due()) return;
  if (attempt_) {
    attempt_->close_connection_afterwards();
    attempt_.reset();
    if (verdict_ == Body::Verdict::take && body_.is_complete(false)) return end({});
    // An attempt that the deadline cuts short says less than the one before.
    const bool stalled = now >= last_sign_of_life_ + patience();
    ++stalls_;
    retry(stalled || last_failure_.empty() ? "the server stopped answering" : last_failure_);
    next_attempt_ = now;  // the stall was pause enough
  }
  if (now >= deadline()) return give_up();
  if (now < next_attempt_) return;
  try {
    start_attempt();
  } catch (const Error& error) {
    end_with(error);
  }
}

void Transfer::start_attempt() {
  const Envelope envelope =
      context_.credentials.envelope(location(), request_.target->owner->source_or_null(), server_.s3_region);
  asked_region_ = server_.s3_region;
  verdict_.reset();
  last_sign_of_life_ = Clock::now();
  attempt_ = std::make_unique<Attempt>(context_.multi, envelope, body_.next_range(), context_.options, this,
                                       [this](Bytes bytes) { return take(bytes); });
  if (stalls_ > 0) attempt_->use_new_connection();
  context_.statistics.requests += 1;
}

void Transfer::judge() {
  server_.longest_pause -= server_.longest_pause / 16;
  verdict_ = body_.judge(attempt_->response());
  if (verdict_ == Body::Verdict::take) request_.target->redirect = redirect_;
}

bool Transfer::take(Bytes bytes) {
  if (!carries_data(attempt_->response().status())) return false;
  try {
    if (!verdict_) judge();
    if (verdict_ != Body::Verdict::take) return false;
    context_.statistics.bytes_fetched += bytes.size();
    const uint64_t before = body_.received();
    if (!body_.take(bytes)) {
      verdict_ = Body::Verdict::wrong_range;
      return false;
    }
    const Clock::time_point now = Clock::now();
    server_.longest_pause = std::max(server_.longest_pause, now - std::exchange(last_sign_of_life_, now));
    // A trickle of single bytes must not keep a reader waiting for ever.
    if (body_.received() / kKiB > before / kKiB) {
      server_.last_progress = last_progress_ = now;
      failures_ = stalls_ = 0;
    }
    return true;
  } catch (const Error& error) {
    error_ = error;
    return false;
  }
}

void Transfer::conclude(CURLcode code) {
  const bool has_data = attempt_->has_head() && carries_data(attempt_->response().status());
  try {
    if (has_data && !verdict_ && !error_) judge();
  } catch (const Error& error) {
    error_ = error;
  }
  const std::unique_ptr<Attempt> attempt = std::move(attempt_);
  server_.has_answered |= attempt->has_head();
  if (error_) return end({error_});
  if (has_data) return conclude_data(*attempt, code);
  attempt->has_head() ? conclude_refusal(*attempt) : conclude_failure(*attempt, code);
}

void Transfer::conclude_data(const Attempt& attempt, CURLcode code) {
  switch (*verdict_) {
    case Body::Verdict::take:
      // The count decides, since HTTP/2 can report an aborted transfer as a success.
      if (!body_.is_complete(code == CURLE_OK)) {
        return code == CURLE_OK ? retry("the response was cut short") : conclude_failure(attempt, code);
      }
      [[fallthrough]];
    case Body::Verdict::enough:
      server_.last_progress = Clock::now();
      return end({});
    case Body::Verdict::ask_for_whole:
      return;
    case Body::Verdict::wrong_range:
      return retry("the server sent another range than the one asked for");
    case Body::Verdict::range_ignored:
      // Once may be a cache that had a miss.
      if (++ignored_ranges_ < 3) return retry("the server ignored a range");
      return end({.error = Error(Cause::io, request_.target->location.name() + ": the server ignores ranges"),
                  .range_ignored = true});
  }
}

void Transfer::conclude_refusal(const Attempt& attempt) {
  const Response& response = attempt.response();
  const std::string region = response.header("x-amz-bucket-region");
  if (location().scheme == "s3" && is_region_name(region) && region != asked_region_ &&
      !std::exchange(changed_region_, true)) {
    server_.s3_region = region;
  } else if (response.is_redirect() && !attempt.redirect_url().empty()) {
    follow(attempt.redirect_url());
  } else if (response.is_worth_retrying()) {
    retry(response.refusal().what(), attempt.retry_after());
  } else if (redirect_ && hops_ == 0) {
    forget_redirect();  // it was signed for a while, and the original URL will give a new one
  } else {
    end_with(response.refusal());
  }
}

void Transfer::conclude_failure(const Attempt& attempt, CURLcode code) {
  const std::string reason = attempt.describe(code);
  if (code == CURLE_PEER_FAILED_VERIFICATION) {
    return end_with({Cause::denied,
                     reason + "; if the server has a private certificate authority, name it with --ca-file"});
  }
  // A server that has never answered is more likely mistyped than restarting.
  if (is_permanent(code) || (is_unreachable(code) && !server_.has_answered && failures_ >= 3))
    return end_with({Cause::io, reason});
  retry(reason);
}

void Transfer::follow(const std::string& url) try {
  if (++hops_ > kMostRedirects) fail(Cause::io, "more than {} redirects", kMostRedirects);
  Location next = Location::parse(url);
  if (next.scheme == "s3") fail(Cause::denied, "refused a redirect to an s3: URL");
  if (next.scheme == "http" &&
      context_.credentials.envelope(location(), nullptr).location.scheme == "https") {
    fail(Cause::denied, "refused a redirect from HTTPS to {}", next.origin());
  }
  redirect_ = std::move(next);
} catch (const Error& error) {
  end_with(error);
}

void Transfer::retry(std::string reason, Clock::duration at_least) {
  last_failure_ = std::move(reason);
  const Clock::duration longest = std::min(50ms * (1 << std::min(failures_++, 8)), 2000ms);
  const Clock::duration jittered(
      std::uniform_int_distribution(longest.count() / 2, longest.count())(context_.random));
  next_attempt_ = Clock::now() + std::max(jittered, at_least);
  context_.statistics.retries += 1;
  if (redirect_) forget_redirect();
}

void Transfer::forget_redirect() {
  redirect_.reset();
  request_.target->redirect.reset();
  hops_ = 0;
}

void Transfer::give_up() {
  const std::chrono::duration<double> timeout = context_.options.timeout;
  end({.error = Error(Cause::io,
                      fmt::format("{}: timed out after {:g} s: {}", request_.target->location.name(),
                                  timeout.count(), last_failure_.empty() ? "no answer" : last_failure_)),
       .server_is_silent = Clock::now() - server_.last_progress > timeout / 2});
}

void Transfer::abandon() {
  end({abandoned_error(request_.target->location)});
}

void Transfer::end_with(const Error& error) {
  const std::string via = redirect_ ? fmt::format(" (redirected to {})", redirect_->origin()) : "";
  end({Error(error.cause(), fmt::format("{}{}: {}", request_.target->location.name(), via, error.what()))});
}

void Transfer::end(Outcome outcome) {
  attempt_.reset();
  if (!std::exchange(has_ended_, true)) request_.end(std::move(outcome));
}

}  // namespace bvpfs
