// Where the members of a new asset go. The same members in the same order give the same bytes.
#pragma once

#include <memory>
#include <string>

#include "core/pack/staged_output.h"

namespace bvpfs {

// Names must need no escaping in JSON or in a URL.
class ArchiveWriter {
 public:
  virtual ~ArchiveWriter() = default;

  // Returns the `offset` for read_back().
  virtual uint64_t add(const std::string& name, Bytes data) = 0;
  // May be called from any thread, even during add().
  virtual void read_back(const std::string& name, uint64_t offset, MutableBytes out) const = 0;
  // Adds manifest.json and the index, after which the output is ready to publish.
  virtual void finish(std::string_view manifest) = 0;
};

// Creates the output. `header_bytes` is a generous guess at the size of the index and the manifest. Too low a
// one costs time.
using Container = std::unique_ptr<ArchiveWriter> (*)(StagedOutput& output, uint64_t header_bytes);

std::unique_ptr<ArchiveWriter> write_folder(StagedOutput& output, uint64_t header_bytes);

}  // namespace bvpfs
