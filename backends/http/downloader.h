// Turns wanted ranges of remote files into few requests, and into none for what is in flight or on disk.
//
// Three threads share the work. The planner's owns all the state, so it needs no locks. The Transport's only
// moves bytes, and the writer's fills the disk cache. Copying, checksums and reading the disk cache are left
// to whoever runs a Delivery.
#pragma once

#include <future>

#include "backends/http/keeper.h"
#include "backends/http/opener.h"

namespace bvpfs {

// Thread-safe. It must outlive its deliveries and their bytes.
class Downloader {
 public:
  Downloader(const RemoteOptions& options, const Credentials& credentials, MemoryPool& memory,
             Statistics& statistics);
  // Fails what is pending, and waits until what has arrived is in the disk cache.
  ~Downloader();

  void fetch(std::vector<FileRead> reads, Priority priority);
  // For a thread that will wait for the result.
  std::future<Delivery> fetch_blocking(FileRead read);
  SharedBytes fetch_now(FileRead read) { return fetch_blocking(std::move(read)).get()(); }
  // Each names an earlier read by its resource and offset.
  void promote(std::vector<FileRead> reads);
  // Drops what is kept of `range`, unless that could not be had again.
  void invalidate(std::shared_ptr<Resource> resource, const ByteRange& range);
  // Ends the opening of the file's asset.
  void settle(std::shared_ptr<Resource> resource, VersionCheck::Mode mode);

  // All of these wait for their result.
  // The index of a read that could not be had without a request, if there is one.
  std::optional<size_t> find_missing(std::vector<FileRead> reads);
  // As ask_for_checksums().
  std::vector<uint64_t> checksums_on_server(const std::shared_ptr<Resource>& resource,
                                            const std::vector<ByteRange>& ranges);

  const Catalog& catalog() const { return catalog_; }
  Keeper& keeper() { return keeper_; }
  bool is_offline() const { return options_.offline; }

  // Fails every pending and later fetch. For one thread at a time.
  void abandon();

 private:
  // All of these run on the planner's thread.
  void enqueue(Run run, bool at_front);
  void resume(std::vector<Run> runs, const std::shared_ptr<Span>& first_span);
  std::optional<std::chrono::milliseconds> pump();
  bool pump(Lane& lane, Priority priority);
  void plan(Run& run, bool may_download);
  void attach(FileRead read);
  void download(const std::shared_ptr<Resource>& resource, const std::shared_ptr<Span>& span);
  void note_progress(Span& span, uint64_t ready);
  void conclude(const std::shared_ptr<Resource>& resource, const std::shared_ptr<Span>& span,
                const Outcome& outcome);
  void deliver(const std::shared_ptr<Assembly>& assembly);
  void refuse_queued(Lane& lane, const std::function<Error(const Resource&)>& error);

  const RemoteOptions& options_;
  bool is_abandoned_ = false;
  MemoryPool& memory_;
  Statistics& statistics_;
  DiskCache cache_;
  Catalog catalog_;
  SpanMemory span_memory_;
  Sender sender_;
  Opener opener_;
  Keeper keeper_;
  // These three have threads, which use all of the above.
  Transport transport_;
  CacheWriter writer_;
  TaskThread planner_;
};

}  // namespace bvpfs
