#pragma once

#include "core/base/error.h"
#include "core/engine/chunk.h"
#include "core/engine/reader.h"

namespace bvpfs {

// One read in progress. It starts with one part, the caller's own, and deletes itself after its last.
// Thread-safe.
class PendingRead final : public Waiter {
 public:
  PendingRead(uint64_t bytes, Reader::Done done, Statistics& statistics)
      : bytes_(bytes), done_(std::move(done)), statistics_(statistics) {}

  // Both require that the caller's own part is not done yet.
  void expect(size_t parts) { pending_ += parts; }
  void forget(size_t parts) { pending_ -= parts; }

  void part_done(const std::exception_ptr& error) override {
    if (error && !has_failed_.exchange(true)) error_ = error;
    if (--pending_ > 0) return;
    const std::unique_ptr<PendingRead> self(this);
    statistics_.reads += 1;
    // A mount may wait an outage out, and counts it if it does not.
    statistics_.read_errors += error_ && cause_of(error_) != Cause::unavailable ? 1 : 0;
    statistics_.bytes_served += error_ ? 0 : bytes_;
    statistics_.read_latency.add(std::chrono::steady_clock::now() - start_);
    done_(std::move(error_));
  }

 private:
  const uint64_t bytes_;
  const Reader::Done done_;
  Statistics& statistics_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::atomic<size_t> pending_ = 1;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr error_;
};

}  // namespace bvpfs
