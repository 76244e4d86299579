// A record of the reads that a mount served, as CSV: seconds,file,offset,size.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "core/base/file.h"
#include "core/base/mutex.h"

namespace bvpfs {

// Starts a thread, so a daemon forks first. Thread-safe. A read is in the file within a tenth of a second,
// and all are once the writer is destroyed. If writing fails, that is logged and the trace ends there.
class TraceWriter {
 public:
  explicit TraceWriter(const std::string& path);
  ~TraceWriter();

  // `file` is the path within the mount. Never waits for the disk.
  void record(std::string_view file, uint64_t offset, uint64_t size);

 private:
  using Clock = std::chrono::steady_clock;

  void write_until_closed();

  File file_;
  const Clock::time_point start_ = Clock::now();
  Mutex mutex_;
  std::condition_variable changed_;
  std::string pending_ GUARDED_BY(mutex_);
  bool closed_ GUARDED_BY(mutex_) = false;
  std::thread writer_;
};

struct TracedRead {
  uint32_t file = 0;  // an index into Trace::files
  uint64_t offset = 0;
  uint64_t size = 0;

  bool operator==(const TracedRead&) const = default;
};

struct Trace {
  std::vector<std::string> files;  // one empty name if the trace has no file column
  std::vector<TracedRead> reads;
};

// Reads a trace as TraceWriter wrote it or as a spreadsheet saved it: the columns are found by name, in any
// order and letter case, between commas, semicolons or tabs. Throws an error that names the line.
Trace parse_trace(std::string_view text);

}  // namespace bvpfs
