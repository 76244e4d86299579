// What the Transport is asked for.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>

#include "backends/http/cookie_jar.h"
#include "backends/http/disk_cache.h"
#include "backends/http/location.h"
#include "backends/http/version.h"
#include "backends/version_check.h"
#include "core/base/error.h"
#include "core/volume/store.h"

namespace bvpfs {

using Clock = std::chrono::steady_clock;

// What the remote files of one asset share.
struct Owner {
  std::optional<Location> source;  // absent if the asset itself is local
  std::string cache_name;          // what its warmed data is filed under
  std::shared_ptr<VersionCheck> versions;
  // Whether to suppose that another ETag for the size that the disk cache knows is only another replica's.
  bool expects_replicas = false;

  // When a request last ended well, unless one has failed since.
  std::atomic<Clock::time_point> last_answer;
  std::map<std::string, CookieJar> cookies;  // by the origin that is asked first; for the Transport's thread
  KeepList to_keep;                          // for the planner's

  const Location* source_or_null() const { return source ? &*source : nullptr; }
};

struct Target {
  const Location location;
  const std::shared_ptr<Owner> owner;
  const bool holds_manifest = false;  // it is the archive, or the manifest of a folder
  std::optional<Location> redirect;   // where it last led; for the Transport's thread only
};

// What a server has shown that it can take.
struct Throttle {
  unsigned max_requests = 120;   // at once
  bool counts_requests = false;  // so fewer and larger ones are better
};

struct Outcome {
  std::optional<Error> error;
  bool server_is_silent = false;  // so other requests to it would only wait in vain
  bool range_ignored = false;
  bool had_other_tag = false;  // than the expected one, which the asset's VersionCheck tolerated
  Throttle throttle;
};

// What one attempt asks for.
struct Question {
  std::string range;           // "first-last" or "first-"; empty for the whole file
  bool is_compressed = false;  // the body is known to come with a Content-Encoding that must be undone
};

// The callbacks run on the Transport's thread. `begin` and `data` may throw, which ends the request.
struct Request {
  std::shared_ptr<Target> target;
  std::optional<ByteRange> range;  // cut to the end of the file; absent means all of it
  Version expected;                // checked if it has a size
  bool accepts_whole = false;      // in place of the range, from a server that will not send that

  // Called at most once, before any data. Returns whether the data is wanted.
  std::function<bool(const ObservedVersion&, bool whole, bool is_web_page)> begin;
  // Each byte once and in order, however many attempts it takes.
  std::function<void(Bytes)> data;
  // Called exactly once.
  std::function<void(Outcome)> end;
};

inline Error changed_error(const Location& location) {
  return {Cause::stale,
          location.name() + ": changed on the server since it was opened; mount or open it again"};
}

inline Error abandoned_error(const Location& location) {
  return {Cause::io, location.name() + ": the read was abandoned"};
}

}  // namespace bvpfs
