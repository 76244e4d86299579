// Turns wanted ranges of remote files into few requests, and into none for what is in flight or on disk.
//
// Three threads share the work. The planner's owns all the state, so it needs no locks. The Transport's only
// moves bytes, and the writer's fills the disk cache. Copying, checksums and reading the disk cache are left
// to whoever runs a Delivery.
//
// downloader.cpp queues and plans; downloads.cpp sends the requests and takes in their results.
#pragma once

#include <future>

#include "backends/http/catalog.h"
#include "backends/http/lane.h"
#include "backends/http/task_thread.h"
#include "backends/http/transport.h"

namespace bvpfs {

// Thread-safe. It must outlive its deliveries and their bytes.
class Downloader {
 public:
  Downloader(const RemoteOptions& options, const Credentials& credentials, MemoryPool& memory,
             Statistics& statistics);
  // Fails what is pending, and waits until what has arrived is in the disk cache.
  ~Downloader();

  void fetch(std::vector<Want> wants, Priority priority);
  // For a thread that will wait for the result.
  std::future<Delivery> fetch_blocking(Want want);
  SharedBytes fetch_now(Want want) { return fetch_blocking(std::move(want)).get()(); }
  // Each names an earlier want by its resource and offset.
  void promote(std::vector<Want> wants);
  // Drops what is kept of `range`, unless that could not be had again.
  void invalidate(std::shared_ptr<Resource> resource, const ByteRange& range);
  // Ends the opening of the file's asset.
  void settle(std::shared_ptr<Resource> resource, VersionCheck::Mode mode);

  // All of these wait for their result.
  // The index of a want that could not be had without a request, if there is one.
  std::optional<size_t> find_missing(std::vector<Want> wants);
  // Asks the server, past all queues and caches, for the checksum of each range; with none, only for an
  // answer. Throws as a read would.
  std::vector<uint64_t> checksums_on_server(const std::shared_ptr<Resource>& resource,
                                            const std::vector<ByteRange>& ranges);
  // As Backends::check_can_keep().
  void check_can_keep(const Owner& asset, uint64_t bytes, bool is_all);
  // Makes what has been read of the asset stay in the disk cache. Requires RemoteOptions::keeps_what_is_read.
  void keep(const Owner& asset);

  const Catalog& catalog() const { return catalog_; }
  const DiskCache& cache() const { return cache_; }
  bool is_offline() const { return options_.offline; }

  // Fails every pending and later fetch. For one thread at a time.
  void abandon();

 private:
  struct Opening;

  // All of these run on the planner's thread.
  Lane& lane_of(const Resource& resource) { return lanes_[resource.location().origin()]; }
  void enqueue(Run run, bool at_front);
  std::optional<std::chrono::milliseconds> pump();
  bool pump(Lane& lane, Priority priority);
  void plan(Run& run, bool may_download);
  std::vector<bool> pages_at_hand(const Run& run, const ByteRange& pages, bool counts_unfinished) const;
  void note_for_keeping(const Want& want);
  std::optional<std::pair<ObservedVersion, ObservedVersion>> superseded(const KeepList& list) const;
  void add_spans(const Run& run, const ByteRange& pages, std::vector<bool>& at_hand);
  void attach(Want want);
  void deliver(const std::shared_ptr<Assembly>& assembly);
  void refuse_queued(Lane& lane, const std::function<Error(const Resource&)>& error);

  void send(const Resource& resource, Request request, uint64_t expected_bytes,
            std::function<void(uint64_t)> progress, std::function<void(const Outcome&)> end);
  void download(const std::shared_ptr<Resource>& resource, const std::shared_ptr<Span>& span);
  void note_progress(Span& span, uint64_t ready);
  void conclude(const std::shared_ptr<Resource>& resource, const std::shared_ptr<Span>& span,
                const Outcome& outcome);
  void write_out(const std::shared_ptr<Resource>& resource, const std::shared_ptr<Span>& span,
                 uint64_t bytes);
  void open(Run run);
  void conclude(const std::shared_ptr<Resource>& resource, Opening& opening, std::optional<Error> error);
  void keep_spool(const std::shared_ptr<Resource>& resource);
  void check_manifest(const std::shared_ptr<Resource>& manifest);

  const RemoteOptions& options_;
  bool is_abandoned_ = false;
  uint64_t unwritten_bytes_ = 0;  // of spans that wait for the writer
  MemoryPool& memory_;
  Statistics& statistics_;
  DiskCache cache_;
  Catalog catalog_;
  SpanMemory span_memory_;
  std::map<std::string, Lane> lanes_;
  std::deque<std::shared_ptr<Resource>> spooled_;  // the latest, kept since another download would be costly
  Transport transport_;
  TaskThread writer_;
  TaskThread planner_;
};

}  // namespace bvpfs
