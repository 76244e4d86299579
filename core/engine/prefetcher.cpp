#include "core/engine/prefetcher.h"

#include <unistd.h>

#include <cmath>

namespace bvpfs {
namespace {

const uint64_t kPage = sysconf(_SC_PAGESIZE);
constexpr uint64_t kGrowth = 8;  // how far to look ahead, for each byte or run seen
constexpr unsigned kMaxStepsAtOnce = 64;
constexpr uint64_t kMinSequentialBytes = 96 * kKiB;
constexpr uint64_t kMinRuns = 4;  // before the current one; random reads make a few in line now and then
constexpr uint64_t kActiveWithinReads = 128;

// How far from its expected place a read may land. Large reads are the kernel's readahead, which sends a few
// at once, in any order; small ones are rounded to pages.
uint64_t slack_for(uint64_t size) {
  return size >= 32 * kKiB ? 2 * size : kPage;
}

uint64_t slice_bytes(const Volume& volume) {
  return Pitch::dense(volume.size(), volume.element_bytes()).slice;
}

bool continues_stride(double last, double stride, ByteRange read) {
  const uint64_t slack = kPage + slack_for(read.size) / 2;
  const double tolerance = std::min(std::abs(stride) / 4, static_cast<double>(slack));
  return stride != 0 && std::abs(last + stride - static_cast<double>(read.offset)) <= tolerance;
}

}  // namespace

void Lookahead::advance(uint64_t reached, uint64_t goal, const Allowance& allowance, const Start& start) {
  for (; !unread_.empty() && unread_.front().end <= reached; unread_.pop_front())
    unread_bytes_ -= unread_.front().chunk_bytes;
  if (reached > frontier_) {
    frontier_ = reached;
    served_until_ = 0;
  }
  for (unsigned steps = 0; steps < kMaxStepsAtOnce && frontier_ < goal; ++steps) {
    // The next step that costs anything will probably cost what the last one did.
    if (!unread_.empty() && unread_bytes_ + unread_.back().chunk_bytes > allowance.bytes) return;
    const uint64_t size = std::min(allowance.step_bytes, goal - frontier_);
    const Started started = start(frontier_, size);
    if (served_until_ <= frontier_) {
      served_from_ = frontier_;
      served_until_ = started.serves_until;
    }
    frontier_ += size;
    if (started.chunk_bytes > 0) unread_.push_back({frontier_, started.chunk_bytes});
    unread_bytes_ += started.chunk_bytes;

    // Once a whole slice has been started, the rest of its layer of chunks needs no looking at.
    served_until_ = std::min(served_until_, started.serves_until);
    if (frontier_ - served_from_ >= allowance.slice_bytes) frontier_ = std::max(frontier_, served_until_);
  }
}

// Each start is rounded to a page, so this is the mean, or the whole number of slices that it could be.
double Prefetcher::Stream::stride() const {
  if (runs == 0) return 0;
  const auto count = static_cast<double>(runs);
  const double mean = (static_cast<double>(low) - static_cast<double>(first_low)) / count;
  const auto slice = static_cast<double>(slice_bytes(*volume));
  const double in_slices = std::round(mean / slice) * slice;
  return in_slices != 0 && std::abs(in_slices - mean) * count < kPage ? in_slices : mean;
}

bool Prefetcher::Stream::is_strided() const {
  return runs >= kMinRuns && high - low <= 2 * run_bytes + slack;
}

bool Prefetcher::Stream::is_sequential() const {
  return !is_strided() && reads >= 2 && high - low >= kMinSequentialBytes;
}

void Prefetcher::observe(const Volume& volume, ByteRange read, const AllowanceFor& allowance_for,
                         const Lookahead::Start& start) {
  const Lock lock(mutex_);
  Stream& stream = stream_for(volume, read);
  stream.last_used = ++clock_;
  if (!stream.is_strided() && !stream.is_sequential()) return;

  unsigned active = 0;
  for (const Stream& other : streams_) {
    active += clock_ - other.last_used < kActiveWithinReads && (other.is_strided() || other.is_sequential());
  }
  const Allowance allowance = allowance_for(active);
  if (stream.is_strided()) return follow_runs(stream, allowance, start);

  // A run shorter than a couple of slices may well be one slice, or the first rows of a region.
  const uint64_t seen = stream.high - stream.low;

  const uint64_t distance = seen < 2 * slice_bytes(volume) ? seen / 2 : kGrowth * std::min(seen, kGiB);
  stream.within_run.advance(stream.high, std::min(stream.high + distance, volume.info().bytes()), allowance,
                            start);
}

// Here a position counts through the runs to come, as if they lay end to end.
void Prefetcher::follow_runs(Stream& stream, const Allowance& allowance, const Lookahead::Start& start) {
  const uint64_t run_bytes = stream.run_bytes;
  const auto volume_bytes = static_cast<double>(stream.volume->info().bytes());
  const auto start_runs = [&](uint64_t position, uint64_t size) {
    uint64_t chunk_bytes = 0;
    for (uint64_t piece = 0; size > 0; position += piece, size -= piece) {
      piece = std::min(size, run_bytes - position % run_bytes);
      const uint64_t runs_ahead = position / run_bytes - stream.runs;
      const double low = static_cast<double>(stream.low + position % run_bytes) +
                         static_cast<double>(runs_ahead) * stream.stride();
      const double high = std::min(low + static_cast<double>(piece), volume_bytes);
      if (low >= 0 && low < high)
        chunk_bytes += start(static_cast<uint64_t>(low), static_cast<uint64_t>(high - low)).chunk_bytes;
    }
    return Lookahead::Started{chunk_bytes};
  };
  const uint64_t reached = stream.runs * run_bytes + std::min(stream.high - stream.low, run_bytes);
  const uint64_t distance = std::min<uint64_t>(kGrowth * (stream.runs - kMinRuns) + 1, 4096) * run_bytes;
  stream.across_runs.advance(reached, reached + distance,
                             {allowance.bytes, std::min(allowance.step_bytes, run_bytes)}, start_runs);
}

Prefetcher::Stream& Prefetcher::stream_for(const Volume& volume, ByteRange read) {
  for (Stream& stream : streams_) {
    if (stream.volume != &volume) continue;
    const uint64_t slack = std::max(stream.slack, slack_for(read.size));
    const bool is_late_first = stream.runs > 0 && std::abs(stream.stride()) > 2 * static_cast<double>(slack);
    if (read.offset + (is_late_first ? slack : 0) < stream.low ||
        read.offset + read.size + slack < stream.high || read.offset > stream.high + slack) {
      continue;
    }
    stream.high = std::max(stream.high, read.offset + read.size);
    stream.slack = slack;
    ++stream.reads;
    return stream;
  }
  if (Stream* stream = find_stride(volume, read)) {
    begin_run(*stream, read);
    return *stream;
  }
  Stream& oldest = *std::min_element(streams_.begin(), streams_.end(), [](const Stream& a, const Stream& b) {
    return a.last_used < b.last_used;
  });
  oldest.volume = &volume;
  oldest.runs = oldest.run_bytes = oldest.reads = 0;
  begin_run(oldest, read);
  return oldest;
}

// A stream that expects a run at `read`, or failing that two lone runs that are in line with it.
Prefetcher::Stream* Prefetcher::find_stride(const Volume& volume, ByteRange read) {
  for (Stream& stream : streams_) {
    if (stream.volume == &volume && continues_stride(static_cast<double>(stream.low), stream.stride(), read))
      return &stream;
  }
  for (Stream& second : streams_) {
    if (second.volume != &volume || second.runs > 0) continue;
    for (Stream& first : streams_) {
      if (first.volume != &volume || first.runs > 0 || first.last_used >= second.last_used) continue;
      const auto low = static_cast<double>(second.low);
      if (!continues_stride(low, low - static_cast<double>(first.low), read)) continue;
      second.first_low = first.low;
      second.runs = 1;
      first.volume = nullptr;
      first.last_used = first.reads = 0;
      return &second;
    }
  }
  return nullptr;
}

void Prefetcher::begin_run(Stream& stream, ByteRange read) {
  if (stream.runs > 0) {
    ++stream.runs;
    // Runs differ a little with page rounding and readahead. Positions change with run_bytes, so it only
    // follows a real change.
    const uint64_t length = stream.high - stream.low;
    if (length > stream.run_bytes || 4 * length < stream.run_bytes) {
      stream.run_bytes = length;
      stream.across_runs = {};
    }
  }
  if (stream.reads != 1) stream.within_run = {};
  stream.low = read.offset;
  stream.high = read.offset + read.size;
  stream.slack = slack_for(read.size);
  stream.reads = 1;
}

}  // namespace bvpfs
