#include "tools/commands/bench/measure.h"

#include <xxhash.h>

#include <chrono>
#include <cmath>
#include <future>
#include <numeric>

#include "core/base/error.h"
#include "core/base/statistics.h"
#include "tools/commands/bench/page_buffer.h"

namespace bvpfs::bench {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

struct Tally {
  uint64_t bytes = 0;
  uint64_t requests = 0;
  uint64_t checksum = 0;
};

// One thread's reads. The checksum is a sum over ranges, rows of boxes and lines of samples, each hashed with
// its place, so it depends neither on how a target serves them nor on how threads share them.
class alignas(128) Meter : public Requests {
 public:
  Meter(const Target& target, uint64_t largest_request, LatencyHistogram* latency, bool hashes)
      : target_(target),
        gather_(target.gatherer()),
        shape_(target.shape()),
        latency_(latency),
        hashes_(hashes),
        buffer_(pages_.first(largest_request)) {}

  const Tally& tally() const { return tally_; }

  void range(uint64_t offset, uint64_t size) override {
    const Clock::time_point start = Clock::now();
    target_.read(offset, buffer_.first(size));
    count_request(start);
    if (offset < shape_.bytes()) add(offset, buffer_.first(std::min(size, shape_.bytes() - offset)));
  }

  void box(const Box& box) override {
    const Vec3 size = box.size();
    const uint64_t row_bytes = size[0] * shape_.voxel_bytes;
    const MutableBytes rows = buffer_.first(row_bytes * size[1] * size[2]);
    const Clock::time_point start = Clock::now();
    bool whole = target_.read_box(box, rows);
    if (!whole && size[2] == 1 && size[0] == shape_.size[0]) {
      target_.read(shape_.offset_of(box.low), rows);
      whole = true;
    }
    if (whole) count_request(start);

    const uint8_t* row = rows.data();
    for (uint64_t z = box.low[2]; z < box.high[2]; ++z) {
      for (uint64_t y = box.low[1]; y < box.high[1]; ++y, row += row_bytes) {
        const uint64_t offset = shape_.offset_of({box.low[0], y, z});
        whole ? add(offset, {row, row_bytes}) : range(offset, row_bytes);
      }
    }
  }

  void samples(std::span<const Vec3> corners, uint64_t edge) override {
    const Clock::time_point start = Clock::now();
    gather_(corners, edge, buffer_.data());
    count_request(start);
    add(shape_.offset_of(corners[0]),
        buffer_.first(corners.size() * edge * edge * edge * shape_.voxel_bytes));
  }

 private:
  void count_request(Clock::time_point start) {
    if (latency_ != nullptr) latency_->add(Clock::now() - start);
    ++tally_.requests;
  }

  void add(uint64_t place, Bytes bytes) {
    tally_.bytes += bytes.size();
    if (!hashes_) return;
    const uint64_t hash = XXH3_64bits(bytes.data(), bytes.size());
    tally_.checksum += XXH3_64bits_withSeed(&hash, sizeof hash, place);
  }

  const Target& target_;
  const Target::Gather gather_;
  const Shape shape_;
  LatencyHistogram* const latency_;
  const bool hashes_;
  PageBuffer pages_;
  const MutableBytes buffer_;
  Tally tally_;
};

struct Pass : Tally {
  double seconds = 0;
};

// Each thread takes one stretch of the walk.
Pass run_pass(const Target& target, const Walk& walk, uint64_t threads, LatencyHistogram* latency,
              bool hashes) {
  std::vector<std::unique_ptr<Meter>> meters(threads);
  for (auto& meter : meters) meter = std::make_unique<Meter>(target, walk.largest_request, latency, hashes);
  const auto take_share = [&](uint64_t thread) {
    walk.take(walk.steps * thread / threads, walk.steps * (thread + 1) / threads, *meters[thread]);
  };

  const Clock::time_point start = Clock::now();
  std::vector<std::future<void>> others;
  for (uint64_t thread = 1; thread < threads; ++thread) {
    others.push_back(std::async(std::launch::async, take_share, thread));
  }
  take_share(0);
  for (std::future<void>& other : others) other.get();

  Pass pass;
  pass.seconds = seconds_since(start);
  for (const auto& meter : meters) {
    pass.bytes += meter->tally().bytes;
    pass.requests += meter->tally().requests;
    pass.checksum += meter->tally().checksum;
  }
  return pass;
}

Course course_of(const Shape& shape, const Pattern& pattern, const Method& method) {
  const Vec3 centre = method.centre.value_or(Vec3{shape.size[0] / 2, shape.size[1] / 2, shape.size[2] / 2});
  if (Box::at(centre, {1, 1, 1}).intersect({{}, shape.size}).empty()) {
    fail(Cause::usage, "--centre is outside the volume, whose size is {}", to_string(shape.size));
  }
  return {shape, centre, method.edge.value_or(pattern.default_edge), 0, method.seed, method.trace};
}

void add_difference(ReaderCounts& total, const ReaderCounts& before, const ReaderCounts& after) {
  total.hits += after.hits - before.hits;
  total.misses += after.misses - before.misses;
  total.bytes_decoded += after.bytes_decoded - before.bytes_decoded;
  total.bytes_fetched += after.bytes_fetched - before.bytes_fetched;
}

std::optional<double> ratio(uint64_t part, uint64_t whole) {
  if (whole == 0) return std::nullopt;
  return static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

Measurement measure(Target& target, const Pattern& pattern, const Method& method, Start start) {
  Measurement result;
  const Clock::time_point opening = Clock::now();
  target.open(start == Start::cold);
  result.open_seconds = seconds_since(opening);
  result.shape = target.shape();
  Course course = course_of(result.shape, pattern, method);
  if (method.with_map) result.map = map_reads(result.shape, pattern.plan(course));

  LatencyHistogram latency;
  const auto run = [&](const Walk& walk) {
    if (start != Start::warm && !result.seconds.empty()) target.open(start == Start::cold);
    if (walk.sweep) target.declare(*walk.sweep);
    if (start == Start::warm) run_pass(target, walk, method.threads, nullptr, false);

    const std::optional<ReaderCounts> before = target.counts();
    const Pass pass = run_pass(target, walk, method.threads, &latency, !method.checksum_after);
    if (before) {
      if (!result.counts) result.counts.emplace();
      add_difference(*result.counts, *before, target.counts().value());
    }
    result.seconds.push_back(pass.seconds);
    result.bytes += pass.bytes;
    result.requests += pass.requests;
    result.chunk_shape = target.chunk_shape();
    return method.checksum_after ? run_pass(target, walk, method.threads, nullptr, true).checksum
                                 : pass.checksum;
  };

  const uint64_t orientations = pattern.oriented ? method.orientations : 1;
  for (uint64_t repeat = 0; repeat < method.repeats.value_or(pattern.oriented ? 1 : 3); ++repeat) {
    uint64_t checksum = 0;
    for (course.orientation = 0; course.orientation < orientations; ++course.orientation) {
      checksum += run(pattern.plan(course));
    }
    if (repeat > 0 && checksum != result.checksum) fail(Cause::stale, "two repeats read different bytes");
    result.checksum = checksum;
  }
  if (result.bytes == 0)
    fail(Cause::invalid, "none of the reads falls inside {}", to_string(result.shape.size));

  for (size_t index = 0; index < kLatencyPercentiles.size(); ++index) {
    result.latency_microseconds[index] = latency.percentile_microseconds(kLatencyPercentiles[index] / 100.0);
  }
  result.cache_bytes = target.cache_bytes();
  return result;
}

double Measurement::seconds_at(double quantile) const {
  std::vector<double> sorted = seconds;
  std::sort(sorted.begin(), sorted.end());
  const double rank = quantile * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(rank);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], rank - std::floor(rank));
}

double Measurement::bytes_per_second() const {
  return static_cast<double>(bytes) / std::accumulate(seconds.begin(), seconds.end(), 0.0);
}

std::optional<double> Measurement::hit_rate() const {
  return counts ? ratio(counts->hits, counts->hits + counts->misses) : std::nullopt;
}

std::optional<double> Measurement::decoded_per_byte() const {
  return counts ? ratio(counts->bytes_decoded, bytes) : std::nullopt;
}

std::optional<double> Measurement::fetched_per_byte() const {
  return counts ? ratio(counts->bytes_fetched, bytes) : std::nullopt;
}

}  // namespace bvpfs::bench
