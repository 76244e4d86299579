#include "core/base/csv.h"

#include <algorithm>

#include "core/base/text.h"

namespace bvpfs {

Cells csv_cells(std::string_view line, std::string_view separators) {
  const bool merges_separators = separators.find(' ') != separators.npos;
  Cells cells;
  for (size_t at = 0; at <= line.size(); ++at) {
    std::string cell;
    size_t end = std::min(line.find_first_of(separators, at), line.size());
    if (trimmed(line.substr(at, end - at)).starts_with('"')) {
      for (at = line.find('"', at) + 1; at < line.size(); ++at) {
        if (line[at] == '"' && !line.substr(++at).starts_with('"')) break;  // a doubled quote stands for one
        cell += line[at];
      }
      end = std::min(line.find_first_of(separators, at), line.size());
      const std::string_view after_quotes = line.substr(at, end - at);
      cell += after_quotes.substr(0, after_quotes.find_last_not_of(" \t\r") + 1);
    } else {
      cell = trimmed(line.substr(at, end - at));
    }
    if (!merges_separators || !cell.empty() || end == line.size()) cells.push_back(std::move(cell));
    at = end;
  }
  return cells;
}

bool is_empty_row(std::string_view line) {
  return line.find_first_not_of(",;|\t\" ") == line.npos;
}

std::optional<size_t> find_column(const Cells& heading, std::string_view names) {
  for (const std::string_view name : split(names, ",")) {
    const auto found = std::find(heading.begin(), heading.end(), name);
    if (found != heading.end()) return found - heading.begin();
  }
  return std::nullopt;
}

}  // namespace bvpfs
