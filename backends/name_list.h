#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"

namespace bvpfs {

// Many short strings, at four bytes each beyond their text.
class NameList {
 public:
  uint32_t size() const { return static_cast<uint32_t>(ends_.size()); }

  std::string_view operator[](uint32_t index) const {
    const uint32_t start = index == 0 ? 0 : ends_[index - 1];
    return {text_.data() + start, ends_[index] - start};
  }

  void add(std::string_view name) {
    if (text_.size() + name.size() > UINT32_MAX) fail(Cause::invalid, "the names of its files exceed 4 GiB");
    text_ += name;
    ends_.push_back(static_cast<uint32_t>(text_.size()));
  }

  void shrink_to_fit() {
    text_.shrink_to_fit();
    ends_.shrink_to_fit();
  }

 private:
  std::string text_;
  std::vector<uint32_t> ends_;
};

}  // namespace bvpfs
