#include "core/base/ini.h"

#include "core/base/text.h"

namespace bvpfs {
namespace {

std::string_view without_trailing_comment(std::string_view line) {
  bool is_quoted = false;
  for (size_t at = 0; at < line.size(); ++at) {
    is_quoted ^= line[at] == '"';
    // "scan #2.bvp" is a name.
    if (!is_quoted && at > 0 && trimmed(line.substr(at - 1, 3)) == "#" && line[at] == '#')
      return trimmed(line.substr(0, at));
  }
  return line;
}

IniLine parse_line(const TextLine& line) {
  const std::string_view text = line.text;
  if (text.starts_with('['))
    return {line, IniLine::Kind::heading, trimmed(text.substr(1, text.find(']') - 1))};
  const std::string_view name = text.substr(0, text.find_first_of("=: \t"));
  const std::string_view rest = trimmed(text.substr(name.size()));
  if (rest.find_first_of("=:") != 0) return {line, IniLine::Kind::words, name, rest};
  return {line, IniLine::Kind::assignment, name, trimmed(rest.substr(1))};
}

}  // namespace

std::vector<TextLine> content_lines(std::string_view text, Comments comments) {
  std::vector<TextLine> lines;
  size_t number = 0;
  for (const std::string_view line : lines_of(text)) {
    ++number;
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    const std::string_view before = text.substr(0, line.data() - text.data());
    lines.push_back({number, before.size() - (before.find_last_not_of(" \t") + 1),
                     comments == Comments::also_trailing ? without_trailing_comment(line) : line});
  }
  return lines;
}

std::vector<IniLine> parse_ini(std::string_view text, Comments comments) {
  std::vector<IniLine> lines;
  for (const TextLine& line : content_lines(text, comments)) lines.push_back(parse_line(line));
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

}  // namespace bvpfs
