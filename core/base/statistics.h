// Counters shared by everything in a process. Thread-safe.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace bvpfs {

class Counter {
 public:
  void operator+=(uint64_t amount) { value_.fetch_add(amount, std::memory_order_relaxed); }
  uint64_t value() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_ = 0;
};

// Durations, in buckets that are at most an eighth wide.
class LatencyHistogram {
 public:
  void add(std::chrono::nanoseconds duration);
  // The time within which `fraction` of the samples finished; 0 if there are none.
  double percentile_microseconds(double fraction) const;

 private:
  std::array<Counter, 512> buckets_;
};

struct Statistics {
  // Counted by the Reader.
  Counter reads;
  Counter read_errors;
  Counter bytes_served;
  Counter bytes_decoded;
  Counter chunk_hits;    // a read found the chunk ready
  Counter chunk_misses;  // a read had to start its load, or wait for it
  Counter chunks_prefetched;
  Counter chunks_evicted;
  LatencyHistogram read_latency;

  // Counted by the backends.
  Counter requests;       // HTTP requests, or reads of a local source
  Counter bytes_fetched;  // what they returned; the disk cache is not a source
  Counter retries;
  Counter disk_cache_bytes_read;
};

}  // namespace bvpfs
