#include "backends/http/transport.h"

#include <algorithm>
#include <list>

#include "backends/http/task_thread.h"
#include "backends/http/transfer.h"

namespace bvpfs {
namespace {

// Leaves room for other files under a limit of 256 descriptors.
constexpr long kMaxConnections = 128;

CURLM* make_multi() {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURLM* multi = initialised == CURLE_OK ? curl_multi_init() : nullptr;
  if (!multi) fail(Cause::io, "libcurl could not start");
  curl_multi_setopt(multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, kMaxConnections);
  curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, kMaxConnections);
  return multi;
}

void conclude_finished_attempts(CURLM* multi) {
  int count = 0;
  while (const CURLMsg* message = curl_multi_info_read(multi, &count)) {
    char* tag = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &tag);
    reinterpret_cast<Transfer*>(tag)->conclude(message->easy_handle, message->data.result);
  }
}

// Those that have waited longest go first, so that none starves where few may run at once.
void start_attempts(std::list<Transfer>& transfers, Clock::time_point now) {
  std::vector<std::pair<Clock::time_point, Transfer*>> ready;
  for (Transfer& transfer : transfers) {
    if (const auto since = transfer.ready_since(now)) ready.emplace_back(*since, &transfer);
  }
  std::stable_sort(ready.begin(), ready.end(), [](auto& a, auto& b) { return a.first < b.first; });
  for (const auto& entry : ready) entry.second->start(now);
}

}  // namespace

Transport::Transport(const RemoteOptions& options, const Credentials& credentials, Statistics& statistics)
    : multi_(make_multi()), thread_(start_thread([&] { run(options, credentials, statistics); })) {}

Transport::~Transport() {
  finish();
  curl_multi_cleanup(multi_);
}

void Transport::start(Request request) {
  Lock lock(mutex_);
  if (finishing_) {
    lock.unlock();
    return request.end({abandoned_error(request.target->location)});
  }
  arrivals_.push_back(std::move(request));
  if (arrivals_.size() == 1) curl_multi_wakeup(multi_);
}

void Transport::finish() {
  {
    const Lock lock(mutex_);
    finishing_ = true;
  }
  curl_multi_wakeup(multi_);
  if (thread_.joinable()) thread_.join();
}

void Transport::run(const RemoteOptions& options, const Credentials& credentials, Statistics& statistics) {
  TransferContext context{multi_, options, credentials, statistics};
  std::list<Transfer> transfers;
  while (true) {
    Lock lock(mutex_);
    std::vector<Request> arrivals = std::exchange(arrivals_, {});
    const bool finishing = finishing_;
    lock.unlock();
    for (Request& request : arrivals) transfers.emplace_back(std::move(request), context);
    if (finishing) break;

    // Reading comes before looking for stalls, since it may be this process that was stopped.
    int running = 0;
    curl_multi_perform(multi_, &running);
    conclude_finished_attempts(multi_);
    const Clock::time_point now = Clock::now();
    for (Transfer& transfer : transfers) transfer.expire(now);
    start_attempts(transfers, now);
    transfers.remove_if([](const Transfer& transfer) { return transfer.has_ended(); });

    Clock::time_point due = now + std::chrono::minutes(1);
    for (const Transfer& transfer : transfers) due = std::min(due, transfer.due(now));
    const auto pause = std::chrono::ceil<std::chrono::milliseconds>(std::max(due, now) - now);
    curl_multi_poll(multi_, nullptr, 0, static_cast<int>(pause.count()), nullptr);
  }
  for (Transfer& transfer : transfers) transfer.abandon();
}

}  // namespace bvpfs
