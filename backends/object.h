// One file, local or remote, as it was when it was opened.
#pragma once

#include <string>

#include "core/bytes.h"

namespace bvpfs {

// Reads block, must lie inside the file, and throw Cause::stale if it has changed. Thread-safe.
class Object {
 public:
  virtual ~Object() = default;

  virtual const std::string& name() const = 0;  // free of secrets
  virtual uint64_t size() const = 0;

  // Fills `rows` from ranges of `row_bytes` that start `pitch` apart.
  virtual void read_rows(uint64_t offset, uint64_t row_bytes, uint64_t pitch, MutableBytes rows) = 0;

  void read(uint64_t offset, MutableBytes out) {
    if (!out.empty()) read_rows(offset, out.size(), out.size(), out);
  }
  std::string read_text(uint64_t offset, uint64_t count) {
    std::string text(count, '\0');
    read(offset, {reinterpret_cast<uint8_t*>(text.data()), text.size()});
    return text;
  }
};

}  // namespace bvpfs
