// Files that people write a line at a time: a mount's config, the files in ~/.aws, and lists of sources.
// libinih cannot serve: it hides the indentation by which AWS nests settings, refuses "name value", and skips
// sections that are empty. Results point into the text that was given.
#pragma once

#include <string_view>
#include <vector>

namespace bvpfs {

// A line that starts with '#' or ';' is always one. A trailing one follows " # " outside double quotes.
enum class Comments { whole_lines, also_trailing };

struct TextLine {
  size_t number;
  size_t indentation;
  std::string_view text;  // trimmed, and not empty
};

// Without comments and blank lines. Throws as lines_of() does.
std::vector<TextLine> content_lines(std::string_view text, Comments comments);

struct IniLine : TextLine {
  // "[name]"; "name = value" or "name: value"; and "name value" or a name alone.
  enum class Kind { heading, assignment, words } kind;
  std::string_view name;
  std::string_view value;  // with its quotes
};

std::vector<IniLine> parse_ini(std::string_view text, Comments comments);

// Without no-break spaces and one pair of quotes, straight or curly, around the whole.
std::string_view unquoted(std::string_view text);

}  // namespace bvpfs
