#include "fs/pending_requests.h"

#include <map>

#include "core/base/memory_reserve.h"

namespace bvpfs {
namespace {

constexpr std::chrono::milliseconds kTick{100};
// A program that handles its signal may mean to finish its work first, and a mapped page that fails is fatal.
// So only a request that is really stuck is taken from it.
constexpr unsigned kGraceTicks = 5;
// The kernel then asks again for the page, and for a mapped one it first runs the handler, which in Python
// only takes a note. So for a moment the caller's next requests are taken too.
constexpr unsigned kFollowUpTicks = 12;

}  // namespace

PendingRequests::Request::Request(PendingRequests& all, fuse_req* handle, const Caller& caller,
                                  std::function<void()> on_interrupt)
    : all_(all), handle_(handle), caller_(caller), on_interrupt_(std::move(on_interrupt)) {
  const Lock lock(all_.mutex_);
  all_.unclaimed_.push_back(*this);
  ++all_.alive_;
  all_.has_had_request_ = true;
  if (std::exchange(all_.is_asleep_, false)) all_.changed_.notify_one();
}

PendingRequests::Request::~Request() {
  const Lock lock(all_.mutex_);
  if (--all_.alive_ == 0 && all_.is_stopping_) all_.changed_.notify_one();
}

fuse_req* PendingRequests::Request::claim() {
  const Lock lock(all_.mutex_);
  if (handle_) all_.unclaimed_.erase(all_.unclaimed_.iterator_to(*this));
  return std::exchange(handle_, nullptr);
}

bool PendingRequests::Request::is_claimed() const {
  const Lock lock(all_.mutex_);
  return !handle_;
}

PendingRequests::PendingRequests(Actions actions)
    : actions_(std::move(actions)), watchdog_([this] { watch(); }) {}

PendingRequests::~PendingRequests() {
  {
    const Lock lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_one();
  watchdog_.join();
}

void PendingRequests::watch() {
  pthread_setname_np(pthread_self(), "bvpfs-watchdog");
  const NoFailAllocations no_fail;
  while (await_tick()) {
    free_callers();
    sleep_while_idle();
  }
}

bool PendingRequests::await_tick() {
  const auto tick = std::chrono::steady_clock::now() + kTick;
  Lock lock(mutex_);
  while (!is_done() && lock.wait_until(changed_, tick)) continue;
  return !is_done();
}

void PendingRequests::sleep_while_idle() {
  Lock lock(mutex_);
  // While requests keep coming it ticks on, since waking it for each would slow them.
  is_asleep_ = unclaimed_.empty() && freed_.empty() && !std::exchange(has_had_request_, false);
  while (is_asleep_ && !is_done()) lock.wait(changed_);
}

void PendingRequests::free_callers() {
  Lock lock(mutex_);
  for (auto& entry : freed_) ++entry.second;
  std::erase_if(freed_, [](const auto& entry) { return entry.second > kFollowUpTicks; });
  std::map<pid_t, Caller::Fate> fates;
  for (Request& request : unclaimed_) {
    request.all_.mutex_.assert_held();  // the analysis cannot tell that it is ours
    if (++request.ticks_ > 1) fates[request.caller_.thread];
  }
  if (fates.empty()) return;
  lock.unlock();
  for (auto& [thread, fate] : fates) fate = Caller{.thread = thread}.fate();
  lock.lock();

  std::vector<fuse_req*> cancelled;
  unclaimed_.remove_if([&](const Request& request) {
    mutex_.assert_held();
    request.all_.mutex_.assert_held();
    if (request.ticks_ <= 1) return false;
    const Caller::Fate fate = fates[request.caller_.thread];
    // Of a hidden caller we know only that it has some signal, which may be SIGKILL.
    const bool wants_out = fate == Caller::Fate::told_to_end ||
                           (fate == Caller::Fate::hidden && actions_.is_interrupted(request.handle_));
    if (wants_out && request.ticks_ >= kGraceTicks) {
      if (fate == Caller::Fate::told_to_end) freed_.try_emplace(request.caller_.thread, 0);
    } else if (fate != Caller::Fate::ending && !freed_.contains(request.caller_.thread)) {
      return false;
    }
    if (fate != Caller::Fate::ending && request.on_interrupt_) request.on_interrupt_();
    cancelled.push_back(std::exchange(const_cast<Request&>(request).handle_, nullptr));
    return true;
  });
  lock.unlock();
  for (fuse_req* handle : cancelled) actions_.cancel(handle);
}

}  // namespace bvpfs
