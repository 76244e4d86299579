// What is measured: a raw file on any filesystem, or a SOURCE read in this process.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/base/file.h"
#include "tools/cli/session_options.h"
#include "tools/commands/bench/pattern.h"

namespace bvpfs::bench {

// What the caches hold when a run starts.
enum class Start {
  cold,   // nothing, as far as an ordinary user can see to that
  fresh,  // the system's cache is left alone, and that of an in-process reader is empty
  warm,   // what the same run left there
};

enum class Access { read, direct, mmap };

// Totals of a bvpfs reader, in process or behind a mount.
struct ReaderCounts {
  uint64_t hits = 0;
  uint64_t misses = 0;
  uint64_t bytes_decoded = 0;
  uint64_t bytes_fetched = 0;
};

// The const methods are thread-safe, and require an open target.
class Target {
 public:
  virtual ~Target() = default;

  // Forgets all that it read. `evict` also drops its files from the system's cache.
  virtual void open(bool evict) = 0;
  virtual void declare(const Sweep& /*sweep*/) {}

  virtual Shape shape() const = 0;
  virtual std::optional<ReaderCounts> counts() const = 0;
  virtual std::optional<Vec3> chunk_shape() const { return std::nullopt; }
  virtual std::optional<uint64_t> cache_bytes() const { return std::nullopt; }

  // `out` starts on a page boundary. What of it lies past the end of the volume is left as it was.
  virtual void read(uint64_t offset, MutableBytes out) const = 0;
  // Returns false, and reads nothing, if the target knows only byte ranges.
  virtual bool read_box(const Box& /*box*/, MutableBytes /*out*/) const { return false; }

  // Reads the cubes of Requests::samples() one by one into `out`. It is for one thread, until the next
  // open().
  using Gather = std::function<void(std::span<const Vec3> corners, uint64_t edge, uint8_t* out)>;
  virtual Gather gatherer() const = 0;
};

// memcpy, but without the call for the sizes of common voxels.
inline void copy_voxels(uint8_t* to, const uint8_t* from, uint64_t bytes) {
  // clang-format off
  switch (bytes) {
    case 1: std::memcpy(to, from, 1); break;
    case 2: std::memcpy(to, from, 2); break;
    case 3: std::memcpy(to, from, 3); break;
    case 4: std::memcpy(to, from, 4); break;
    default: std::memcpy(to, from, bytes);
  }
  // clang-format on
}

struct RawFile {
  std::string path;
  Shape shape;
  std::optional<std::string> statistics_path;  // if it is in a bvpfs mount
};

// The raw file that `operand` is or names, or nothing if it is a SOURCE. Reads none of the voxels. Unless
// `needs_shape`, a file of unknown shape is one long row.
std::optional<RawFile> find_raw_file(const std::string& operand, const Arguments& arguments,
                                     bool needs_shape);

std::unique_ptr<Target> file_target(const RawFile& file, Access access);
// `selection` gives --modality and --level.
std::unique_ptr<Target> source_target(const std::string& source, const SessionOptions& options,
                                      const Arguments& selection);

// Drops a file from the system's cache, which needs no privilege.
void evict(const File& file);

}  // namespace bvpfs::bench
