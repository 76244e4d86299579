// The first request for a file, which pins its version; and the download of all of a file, from a server that
// sends no ranges.
#pragma once

#include "backends/http/cache_writer.h"
#include "backends/http/catalog.h"
#include "backends/http/sender.h"

namespace bvpfs {

// For the planner's thread.
class Opener {
 public:
  // Is given the runs that have waited, and the span that came with the answer, if one did.
  using OnOpen = std::function<void(std::vector<Run>, const std::shared_ptr<Span>&)>;

  Opener(Sender& sender, const Catalog& catalog, CacheWriter& writer, SpanMemory& memory, OnOpen on_open)
      : sender_(sender),
        catalog_(catalog),
        writer_(writer),
        span_memory_(memory),
        on_open_(std::move(on_open)) {}

  // The run ends in OnOpen, or is refused.
  void open(Run run);
  // Lets go of the whole downloads, now and from now on.
  void abandon();

 private:
  struct Opening;

  void conclude(const std::shared_ptr<Resource>& resource, Opening& opening, std::optional<Error> error);

  Sender& sender_;
  const Catalog& catalog_;
  CacheWriter& writer_;
  SpanMemory& span_memory_;
  const OnOpen on_open_;
  size_t max_spools_ = 16;
  std::deque<std::shared_ptr<Resource>> spooled_;  // the latest, kept since another download would be costly
};

}  // namespace bvpfs
