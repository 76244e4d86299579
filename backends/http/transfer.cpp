#include "backends/http/transfer.h"

#include <algorithm>

namespace bvpfs {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxRedirects = 10;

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

Origin& origin_of(const Location& location, TransferContext& context) {
  const std::string name = location.origin();
  return context.origins.try_emplace(name, name, context.options.timeout).first->second;
}

}  // namespace

Transfer::Transfer(Request request, TransferContext& context)
    : request_(std::move(request)),
      context_(context),
      origin_(origin_of(request_.target->location, context)),
      body_(request_),
      route_{request_.target->redirect} {}

// A server that is busy with our other requests is not silent.
Clock::time_point Transfer::deadline() const {
  return std::max({last_progress_, origin_.excused_until(),
                   is_queued_ ? origin_.last_progress() : Clock::time_point()}) +
         context_.options.timeout;
}

Clock::time_point Transfer::stall_time() const {
  const Clock::time_point stalled = last_sign_of_life_ + origin_.patience(stalls_);
  return verdict_ && body_.is_catching_up() ? stalled : std::min(stalled, deadline());
}

Clock::time_point Transfer::due(Clock::time_point now) const {
  if (attempt_) return stall_time();
  const Clock::time_point ready = std::max(next_attempt_, origin_.paused_until());
  return ready > now ? std::min(ready, deadline()) : deadline();
}

void Transfer::expire(Clock::time_point now) {
  if (verdict_) drop_standby();
  if (attempt_ && now >= stall_time()) abort_stalled_attempt(now);
  if (!has_ended_ && !attempt_ && now >= deadline()) give_up();
}

void Transfer::abort_stalled_attempt(Clock::time_point now) {
  if (!verdict_ && !standby_.attempt) {
    if (Origin::Slot slot = origin_.take_standby_slot())
      standby_ = {std::move(attempt_), route_, last_sign_of_life_, std::move(slot)};
  }
  if (attempt_) attempt_->close_connection_afterwards();
  attempt_.reset();
  slot_.reset();
  if (verdict_ == Body::Verdict::take && body_.is_complete(false)) return end({});
  // An attempt that the deadline cuts short says less than the one before.
  if (now >= last_sign_of_life_ + origin_.patience(stalls_++) || !last_failure_)
    retry("the server stopped answering");
  next_attempt_ = now;  // the stall was pause enough
}

std::optional<Clock::time_point> Transfer::ready_since(Clock::time_point now) const {
  return !has_ended_ && !attempt_ && now >= next_attempt_ ? std::optional(next_attempt_) : std::nullopt;
}

void Transfer::start(Clock::time_point now) {
  slot_ = origin_.take_slot(now, failures_ > 0);
  is_queued_ |= !slot_;
  try {
    if (slot_) start_attempt();
  } catch (const Error& error) {
    end_with(error);
  }
}

void Transfer::start_attempt() {
  Owner& owner = *request_.target->owner;
  route_.s3_region = origin_.s3_region;
  verdict_.reset();
  last_sign_of_life_ = Clock::now();
  attempt_ = std::make_unique<Attempt>(
      context_.multi, context_.credentials.envelope(location(), owner.source_or_null(), route_.s3_region),
      body_.next_question(), owner.cookies[request_.target->location.origin()], context_.options, this,
      [this](const Attempt& from, Bytes bytes) { return take(from, bytes); });
  if (stalls_ > 0) attempt_->use_new_connection();
  context_.statistics.requests += 1;
}

// This may run inside libcurl, where no attempt may be destroyed. So the two change places.
void Transfer::adopt_standby() {
  origin_.note_late_answer(Clock::now() - standby_.started);
  std::swap(attempt_, standby_.attempt);
  route_ = standby_.route;
  last_sign_of_life_ = last_progress_ = Clock::now();
}

void Transfer::drop_standby() {
  if (standby_.attempt) standby_.attempt->close_connection_afterwards();
  standby_ = {};
}

void Transfer::judge() {
  origin_.note_response();
  verdict_ = body_.judge(attempt_->response());
  if (verdict_ == Body::Verdict::take) request_.target->redirect = route_.redirect;
}

bool Transfer::take(const Attempt& from, Bytes bytes) {
  if (error_ || !carries_data(from.response().status())) return false;
  if (&from != attempt_.get()) {
    if (verdict_) return false;
    adopt_standby();
  }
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
    origin_.note_pause(now - std::exchange(last_sign_of_life_, now));
    // A trickle of single bytes must not keep a reader waiting for ever.
    if (body_.received() / kKiB > before / kKiB) {
      origin_.note_progress(last_progress_ = now);
      failures_ = stalls_ = 0;
    }
    return true;
  } catch (const Error& error) {
    error_ = error;
    return false;
  }
}

void Transfer::conclude(const CURL* handle, CURLcode code) {
  if (standby_.attempt && standby_.attempt->handle() == handle) {
    const Attempt& late = *standby_.attempt;
    const bool is_of_use = !verdict_ && !error_ && late.has_head() && !late.response().is_worth_retrying();
    if (is_of_use) adopt_standby();
    drop_standby();
    if (!is_of_use) return;
  }
  const bool has_data = attempt_->has_head() && carries_data(attempt_->response().status());
  try {
    if (has_data && !verdict_ && !error_) judge();
  } catch (const Error& error) {
    error_ = error;
  }
  const std::unique_ptr<Attempt> attempt = std::move(attempt_);
  slot_.reset();
  origin_.has_answered |= attempt->has_head();
  if (attempt->has_head() && !attempt->response().is_worth_retrying()) drop_standby();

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
      origin_.note_success(Clock::now());
      return end({});
    case Body::Verdict::ask_later:
      last_progress_ = next_attempt_ = Clock::now() + 1s;
      return;
    case Body::Verdict::ask_again:
      return;
    case Body::Verdict::wrong_range:
      return retry("the server sent another range than the one asked for", Cause::io);
    case Body::Verdict::range_ignored:
      // Once may be a cache that had a miss.
      if (++ignored_ranges_ < 3) return retry("the server ignored a range", Cause::io);
      return end({.error = Error(Cause::io, request_.target->location.name() + ": the server ignores ranges"),
                  .range_ignored = true});
  }
}

void Transfer::conclude_refusal(const Attempt& attempt) {
  const Response& response = attempt.response();
  const std::string region = response.header("x-amz-bucket-region");
  if (location().scheme == "s3" && is_region_name(region) && region != route_.s3_region &&
      !std::exchange(changed_region_, true)) {
    origin_.s3_region = region;
  } else if (response.is_redirect() && !attempt.redirect_url().empty()) {
    follow(attempt.redirect_url());
  } else if (response.is_worth_retrying()) {
    if (response.is_overload() || attempt.retry_after() > 0s) {
      origin_.note_overload(Clock::now(), attempt.retry_after());
      is_queued_ = true;
    }
    retry(response.refusal().what());
  } else if (route_.redirect && route_.hops == 0) {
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
  // A source whose server has never answered is more likely mistyped than restarting.
  const bool is_mistyped =
      is_unreachable(code) && !origin_.has_answered && request_.target->holds_manifest && failures_ >= 3;
  is_permanent(code) || is_mistyped ? end_with({Cause::io, reason}) : retry(reason);
}

void Transfer::follow(const std::string& url) try {
  if (++route_.hops > kMaxRedirects) fail(Cause::io, "more than {} redirects", kMaxRedirects);
  Location next = Location::parse(url);
  if (next.scheme == "s3") fail(Cause::denied, "refused a redirect to an s3: URL");
  if (next.scheme == "http" &&
      context_.credentials.envelope(location(), nullptr).location.scheme == "https") {
    fail(Cause::denied, "refused a redirect from HTTPS to {}", next.origin());
  }
  route_.redirect = std::move(next);
} catch (const Error& error) {
  end_with(error);
}

void Transfer::retry(std::string reason, Cause cause) {
  const Clock::time_point now = Clock::now();
  last_failure_.emplace(cause, reason);
  origin_.note_failure(now, now - last_progress_, reason);
  request_.target->owner->last_answer = Clock::time_point();
  const Clock::duration longest = std::min(50ms * (1 << std::min(failures_++, 8)), 2000ms);
  next_attempt_ = now + Clock::duration(std::uniform_int_distribution(longest.count() / 2,
                                                                      longest.count())(context_.random));
  context_.statistics.retries += 1;
  if (route_.redirect) forget_redirect();
}

void Transfer::forget_redirect() {
  route_ = {};
  request_.target->redirect.reset();
}

void Transfer::give_up() {
  const std::chrono::duration<double> timeout = context_.options.timeout;
  const Error reason = last_failure_.value_or(
      Error(Cause::unavailable, origin_.last_failure().empty() ? "no answer" : origin_.last_failure()));
  end({.error = Error(reason.cause(),
                      fmt::format("{}: timed out after {:g} s: {}", request_.target->location.name(),
                                  timeout.count(), reason.what())),
       .server_is_silent =
           reason.cause() == Cause::unavailable && Clock::now() - origin_.last_progress() > timeout / 2});
}

void Transfer::abandon() {
  end({abandoned_error(request_.target->location)});
}

void Transfer::end_with(const Error& error) {
  const std::string via =
      route_.redirect ? fmt::format(" (redirected to {})", route_.redirect->origin()) : "";
  end({Error(error.cause(), fmt::format("{}{}: {}", request_.target->location.name(), via, error.what()))});
}

void Transfer::end(Outcome outcome) {
  attempt_.reset();
  slot_.reset();
  drop_standby();
  if (std::exchange(has_ended_, true)) return;
  const Clock::time_point now = Clock::now();
  request_.target->owner->last_answer = outcome.error ? Clock::time_point() : now;
  outcome.had_other_tag = body_.had_other_tag();
  outcome.throttle = origin_.throttle(now);
  request_.end(std::move(outcome));
}

}  // namespace bvpfs
