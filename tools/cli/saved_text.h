// What config files and lists of sources have in common: comments, quotes and paths.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bvpfs {

struct SavedLine {
  size_t number;
  std::string_view text;  // trimmed, and not empty
};

// Without comments: lines that start with '#' or ';', and whatever follows " # " outside double quotes.
std::vector<SavedLine> saved_lines(std::string_view text);

// Without no-break spaces and one pair of quotes, straight or curly, around the whole.
std::string_view unquoted(std::string_view text);

// What `typed` means in a file in `folder`: "~/" is the home folder, and a URL stays as it is.
std::string path_in(const std::string& folder, std::string_view typed);

}  // namespace bvpfs
