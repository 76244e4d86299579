// A remote file, and what is wanted of it.
#pragma once

#include <map>

#include "backends/http/disk_cache.h"
#include "backends/http/span.h"
#include "core/base/statistics.h"

namespace bvpfs {

struct Resource;

struct FileRead {
  enum class Fit {
    exact,  // the range must lie inside the file
    cut,    // as much of the range as does
    whole,  // the file must lie inside the range
  };

  std::shared_ptr<Resource> resource;
  ByteRange range;
  Fit fit = Fit::exact;
  std::function<void(Delivery)> done;  // as in Fetch
  bool skips_disk_cache = false;
  bool may_block = false;  // its Delivery, which then fetches again in place of throwing CachedCopyLost

  uint64_t end() const { return range.offset + range.size; }
  // Does nothing if it has been answered.
  void refuse(const Error& error) {
    if (done) std::exchange(done, nullptr)([error]() -> SharedBytes { throw error; });
  }
};

// A blocked thread may be the one that would release memory, so it does not wait for what readers hold.
enum class Priority { blocking, demand, prefetch };

// Reads that lie close together in one file, in order. It is never empty in a queue.
struct Run {
  std::shared_ptr<Resource> resource;
  Priority priority;
  std::vector<FileRead> reads;

  ByteRange hull() const;
  void refuse(const Error& error);
  // Refuses and drops the reads that the size of the pinned file rules out, and cuts the others to it.
  void fit_to_file();
};

// Long enough that a request's overhead is small, and short enough that demand soon gets its turn.
constexpr uint64_t kRunBytes = kMiB;

// Runs come in the order of their earliest reads.
std::vector<Run> group_into_runs(std::vector<FileRead> reads, Priority priority);

struct Resource {
  const std::shared_ptr<Target> target;
  // Set for a block of a remote folder. Its manifest's version stands for that of the whole folder.
  const std::shared_ptr<Resource> manifest;
  // Kept outside, so that the pin of a block lasts when its Resource does not.
  const std::shared_ptr<Version> version;

  // Set once, before the first delivery.
  std::optional<CacheEntry> entry;

  // For the planner's thread.
  ObservedVersion observed;
  int64_t opened_at = 0;                            // when this run first saw it, on the server's clock
  std::map<uint64_t, std::shared_ptr<Span>> spans;  // by offset, until they are in the disk cache
  // Those among them that came with another tag before it was known whether that may be tolerated.
  std::vector<std::shared_ptr<Span>> unvouched;
  bool serves_ranges = true;
  bool was_invalidated = false;
  std::shared_ptr<const File> spool;  // all of it, from a server without ranges
  std::vector<Run> parked;            // not empty while it is being opened or spooled
  // Of a manifest: those who wait to hear that it is still the same.
  std::vector<std::function<void(const std::optional<Error>&)>> check_waiters;
  bool is_being_checked = false;
  // Of a manifest: the first block that was read, which is asked about together with it.
  std::optional<std::pair<std::shared_ptr<Target>, Version>> witness;

  const Location& location() const { return target->location; }
  Owner& owner() const { return *target->owner; }
  bool has_checksums() const { return owner().versions->mode == VersionCheck::Mode::by_checksum; }

  std::vector<std::shared_ptr<Span>> spans_in(const ByteRange& range) const;
  // Later reads no longer find it.
  void retire(const std::shared_ptr<Span>& span);
};

// A FileRead whose every page is in a span, in the spool or in the disk cache.
struct Assembly {
  FileRead read;
  std::vector<std::shared_ptr<Span>> spans;  // in order
  std::shared_ptr<const File> spool;
  size_t unready_spans = 0;

  // Lets go of the spans. Returns nothing if the disk cache has lost a page.
  std::optional<SharedBytes> put_together(const DiskCache& cache, MemoryPool& memory, Statistics& statistics);
};

}  // namespace bvpfs
