// The bytes from which an asset was opened, by their checksums: its index and its manifest.
#pragma once

#include "backends/object.h"
#include "core/base/checksum.h"

namespace bvpfs {

// If a file still has these, it describes the same asset, whatever its time or ETag says.
class Fingerprint {
 public:
  void add(uint64_t offset, Bytes bytes) {
    if (bytes.empty()) return;
    ranges_.push_back({offset, bytes.size()});
    checksums_.push_back(checksum(bytes));
  }

  bool matches(Object& file, MemoryPool& memory) const {
    return file.current_checksums(ranges_, memory) == checksums_;
  }

 private:
  std::vector<ByteRange> ranges_;
  std::vector<uint64_t> checksums_;
};

// Adds what is read through it to a Fingerprint. Not thread-safe.
class FingerprintedObject final : public Object {
 public:
  FingerprintedObject(Object& file, Fingerprint& fingerprint) : file_(file), fingerprint_(fingerprint) {}

  const std::string& name() const override { return file_.name(); }
  uint64_t size() const override { return file_.size(); }
  void read(uint64_t offset, MutableBytes out) override {
    file_.read(offset, out);
    fingerprint_.add(offset, out);
  }

 private:
  Object& file_;
  Fingerprint& fingerprint_;
};

}  // namespace bvpfs
