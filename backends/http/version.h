// What tells one state of a remote file from another.
#pragma once

#include <cstdint>

namespace bvpfs {

constexpr uint64_t kUnknownSize = ~uint64_t{0};
constexpr uint64_t kMaxFileBytes = uint64_t{1} << 62;

struct Version {
  uint64_t size = kUnknownSize;
  uint64_t tag = 0;  // a hash of its ETag, or else of Last-Modified; 0 if it has neither

  // Not 0 if a later run could see this tag on other bytes. The disk cache then files it under this run.
  uint64_t salt = 0;

  bool has_size() const { return size != kUnknownSize; }
  bool operator==(const Version&) const = default;
  bool agrees_with(const Version& other) const {
    return tag == other.tag && (size == other.size || !has_size() || !other.has_size());
  }
};

// A version as one response showed it. Times are seconds since 1970 on the server's clock.
struct ObservedVersion {
  Version version;
  int64_t modified = 0;  // 0 if not stated
  int64_t seen = 0;
  uint64_t generation = 0;  // of a manifest: how often its folder's blocks have changed without it

  bool operator==(const ObservedVersion&) const = default;
};

}  // namespace bvpfs
