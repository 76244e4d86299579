// Where the files of an asset come from. backends/ implements this for folders and archives, local or remote.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/base/executor.h"
#include "core/base/file_version.h"
#include "core/base/memory_pool.h"

namespace bvpfs {

constexpr uint64_t kMaxManifestBytes = 2 * kGiB;

// A file of the asset: its manifest, or the data of a block. Small numbers that the Store hands out.
using MemberId = uint32_t;

struct MemberInfo {
  std::optional<uint64_t> size;  // of its contents; absent if learning it would cost a request
  bool remote = false;           // reading it may wait for the network
  bool seekable = false;         // its contents lie uncompressed in the source, so parts can be read
  bool has_crc = false;          // its container has a checksum, which only a read of the whole can check
};

struct ByteRange {
  uint64_t offset = 0;
  uint64_t size = 0;
};

// Bytes, and whatever keeps them alive. They count against the memory budget, so let go of them soon.
struct SharedBytes {
  Bytes bytes;
  std::shared_ptr<const void> owner;
};

inline SharedBytes share(Buffer buffer) {
  auto owner = std::make_shared<Buffer>(std::move(buffer));
  return {owner->bytes(), std::move(owner)};
}

// What to read of a member.
struct MemberRead {
  MemberId member = 0;
  std::optional<ByteRange>
      range;               // requires MemberInfo::seekable; absent means all of it, with its CRC checked
  uint64_t max_bytes = 0;  // for all of it: a longer member is an error, found before memory is spent
};

// The outcome of a fetch. Calling it, once, does what work remains (unpacking, checksums) on the caller's
// thread, and returns the bytes or throws the Error.
using Delivery = std::function<SharedBytes()>;

// A Delivery never waits for the network. It throws this if the cached copy that it counted on has gone.
struct CachedCopyLost : std::exception {};

struct Fetch {
  MemberRead what;
  // Called exactly once, on any thread, perhaps before fetch() returns. It must not block or throw.
  std::function<void(Delivery)> done;
  bool skips_cache = false;  // so its Delivery cannot throw CachedCopyLost
};

struct LocalPath {
  std::string path;  // absolute, with no symbolic links
  FileVersion version;
};

// Every read gives exactly the bytes that the source held when it was opened, or throws: Cause::stale if the
// source has changed. Thread-safe once finish_opening() has returned.
class Store {
 public:
  virtual ~Store() = default;

  // The path or URL, free of secrets, for messages.
  virtual std::string name() const = 0;

  virtual MemberId manifest() const = 0;
  // Resolves a data URL of the manifest. Throws if the member is known to be missing, or is somewhere that
  // this asset may not reach.
  virtual MemberId find(std::string_view url) = 0;
  // There will be no more calls of find(), so the index of names can go.
  virtual void finish_finding() = 0;

  virtual MemberInfo info(MemberId member) const = 0;

  // These block, on the network too if the member is remote.
  virtual SharedBytes read(const MemberRead& what) = 0;
  // Fills `out` from `offset` of a seekable member.
  virtual void read_into(MemberId member, uint64_t offset, MutableBytes out) = 0;
  // Passes all of a member of any size to `sink`, piece by piece. A wrong CRC throws after the last piece.
  virtual void stream(MemberId member, const std::function<void(Bytes)>& sink) = 0;

  // Starts reads of remote members, and returns without waiting. Neighbours in a batch are merged into few
  // requests, demand goes before prefetch, and within those earlier batches go first. Each fetch ends within
  // the timeout of the source falling silent. Undelivered and unreleased bytes hold back later fetches.
  virtual void fetch(std::vector<Fetch> batch, Urgency urgency) = 0;
  // A reader now waits for these, which were fetched as prefetch.
  virtual void promote(const std::vector<MemberRead>& reads) = 0;
  // What was read of `member` has proved damaged, perhaps on its way, so no copy of it should be kept.
  virtual void invalidate(MemberId member) = 0;

  // The rest matters only for a source that can change or be out of reach.

  // Call it once the manifest is parsed. `has_checksums` promises that all that is read from now on will be
  // checked, and the source's times and ETags then no longer count. Throws if it changed while it was opened.
  virtual void finish_opening(bool /*has_checksums*/) {}
  // A read has failed with `error`. Returns what to report: what looks like damage may be a change.
  virtual Error explain(const Error& error) { return error; }
  // Throws if the source is known to have changed. Never waits for the network.
  virtual void check_unchanged() {}
  // Whether the source needs no server, or has just had an answer from it.
  virtual bool is_answering() const { return true; }
  // The index of a read that would need a request, if there is one.
  virtual std::optional<size_t> find_missing(const std::vector<MemberRead>& /*reads*/) {
    return std::nullopt;
  }
  // Asks the server of `member` whether it is there and unchanged, and throws as a read would.
  virtual void check_server(MemberId /*member*/) {}
  // Enough of its local files that whoever can read these can read all.
  virtual std::vector<LocalPath> local_files() const { return {}; }
};

}  // namespace bvpfs
