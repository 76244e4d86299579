#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <unordered_map>

namespace bvpfs {

// Turns untrusted text into the names of one folder's entries: visible path components, each unique.
class FolderNames {
 public:
  FolderNames(std::initializer_list<std::string_view> reserved);

  // Keeps Unicode and spaces. Uses `fallback` if `text` is blank.
  std::string add(std::string_view text, std::string_view fallback);

 private:
  std::unordered_map<std::string, unsigned> uses_;
};

}  // namespace bvpfs
