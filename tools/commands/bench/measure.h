// Timing a pattern on a target.
#pragma once

#include <vector>

#include "tools/commands/bench/read_map.h"
#include "tools/commands/bench/target.h"

namespace bvpfs::bench {

// How a pattern is run. What is absent takes the pattern's default, or the middle of the volume.
struct Method {
  std::optional<Vec3> centre;
  std::optional<uint64_t> edge;
  std::optional<uint64_t> repeats;
  uint64_t orientations = kOrientations;
  uint64_t seed = 1;
  std::vector<TracedRead> trace;
  uint64_t threads = 1;
  bool checksum_after = false;  // in a second pass that is not timed
  bool with_map = false;
};

struct Measurement {
  Shape shape;
  std::vector<double> seconds;  // of each run
  double open_seconds = 0;      // the first time
  uint64_t bytes = 0;           // this and the counts are totals over all runs
  uint64_t requests = 0;
  std::optional<ReaderCounts> counts;
  uint64_t checksum = 0;  // of one repeat; it depends only on the pattern, its course and the voxels
  std::array<double, 3> latency_microseconds{};  // of a request, at kLatencyPercentiles
  std::optional<Vec3> chunk_shape;
  std::optional<uint64_t> cache_bytes;
  std::optional<ReadMap> map;  // of the first run

  double seconds_at(double quantile) const;
  double bytes_per_second() const;
  // These are absent unless a bvpfs reader served the run.
  std::optional<double> hit_rate() const;
  std::optional<double> decoded_per_byte() const;
  std::optional<double> fetched_per_byte() const;
};
constexpr std::array<int, 3> kLatencyPercentiles{50, 90, 99};

// Throws if a read fails, or if two repeats read different bytes.
Measurement measure(Target& target, const Pattern& pattern, const Method& method, Start start);

// One row of the results.
struct Result {
  std::string target;
  const Pattern* pattern = nullptr;
  std::string start;
  std::string access;    // "in-process" for a SOURCE
  std::string chunking;  // this and the next are as the user typed them, or empty
  std::string cache_size;
  uint64_t threads = 1;
  Measurement measured;
};

}  // namespace bvpfs::bench
