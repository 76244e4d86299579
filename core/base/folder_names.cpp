#include "core/base/folder_names.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.h"

namespace bvpfs {

FolderNames::FolderNames(std::initializer_list<std::string_view> reserved) {
  for (const std::string_view name : reserved) uses_.emplace(name, 1);
}

std::string FolderNames::add(std::string_view text, std::string_view fallback) {
  std::string name(trimmed(on_one_line(text)));
  if (name.empty()) name = fallback;
  std::replace(name.begin(), name.end(), '/', '_');
  if (name[0] == '.') name[0] = '_';

  // Under NAME_MAX with room for a suffix, and cut between UTF-8 characters.
  size_t length = std::min<size_t>(name.size(), 240);
  while (length > 1 && (name[length] & 0xC0) == 0x80) --length;
  name.resize(length);

  std::string unique = name;
  while (!uses_.emplace(unique, 1).second) unique = fmt::format("{}_{}", name, ++uses_[name]);
  return unique;
}

}  // namespace bvpfs
