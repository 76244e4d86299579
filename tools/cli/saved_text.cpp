#include "tools/cli/saved_text.h"

#include <cstdlib>

#include "core/base/text.h"

namespace bvpfs {
namespace {

std::string_view without_comment(std::string_view line) {
  if (line.starts_with('#') || line.starts_with(';')) return {};
  bool is_quoted = false;
  for (size_t at = 0; at < line.size(); ++at) {
    is_quoted ^= line[at] == '"';
    // "scan #2.bvp" is a name.
    if (!is_quoted && at > 0 && trimmed(line.substr(at - 1, 3)) == "#" && line[at] == '#')
      return trimmed(line.substr(0, at));
  }
  return line;
}

}  // namespace

std::vector<SavedLine> saved_lines(std::string_view text) {
  std::vector<SavedLine> lines;
  size_t number = 0;
  for (const std::string_view line : lines_of(text)) {
    ++number;
    if (const std::string_view rest = without_comment(line); !rest.empty()) lines.push_back({number, rest});
  }
  return lines;
}

std::string_view unquoted(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\u00a0";  // as pasted from a web page
  while (text.starts_with(kNoBreakSpace)) text = trimmed(text.substr(kNoBreakSpace.size()));
  while (text.ends_with(kNoBreakSpace)) text = trimmed(text.substr(0, text.size() - kNoBreakSpace.size()));
  constexpr std::pair<std::string_view, std::string_view> kPairs[] = {
      {"\"", "\""}, {"'", "'"}, {"“", "”"}, {"‘", "’"}};
  for (const auto& [open, close] : kPairs) {
    if (text.size() >= 2 * open.size() && text.starts_with(open) && text.ends_with(close))
      return text.substr(open.size(), text.size() - 2 * open.size());
  }
  return text;
}

std::string path_in(const std::string& folder, std::string_view typed) {
  const char* home = std::getenv("HOME");
  if (home && (typed == "~" || typed.starts_with("~/"))) return home + std::string(typed.substr(1));
  const bool stands_alone = folder.empty() || typed.starts_with('/') || typed.find("://") != typed.npos;
  return (stands_alone ? "" : folder + "/") + std::string(typed);
}

}  // namespace bvpfs
