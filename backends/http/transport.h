// Runs HTTP requests: one libcurl multi handle on one thread, which only moves bytes.
#pragma once

#include <thread>

#include "backends/http/credentials.h"
#include "backends/http/request.h"
#include "core/base/mutex.h"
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
  Mutex mutex_;
  std::vector<Request> arrivals_ GUARDED_BY(mutex_);
  bool finishing_ GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace bvpfs
