// Runs HTTP requests: one libcurl multi handle on one thread, which only moves bytes.
#pragma once

#include <mutex>
#include <thread>

#include "backends/http/credentials.h"
#include "backends/http/request.h"
#include "core/base/statistics.h"

namespace bvpfs {

// Thread-safe.
class Transport {
 public:
  Transport(const RemoteOptions& options, const Credentials& credentials, Statistics& statistics);
  ~Transport();

  // Starts it at once, so the caller decides how many run together.
  void start(Request request);
  // Ends all requests, and any later one at once. For one thread at a time.
  void finish();

 private:
  void run(const RemoteOptions& options, const Credentials& credentials, Statistics& statistics);

  void* multi_;  // a CURLM
  std::mutex mutex_;
  std::vector<Request> arrivals_;
  bool finishing_ = false;
  std::thread thread_;
};

}  // namespace bvpfs
