// Rows of delimited text: traces, label tables and lists of sources. libcsv cannot serve, since it takes one
// separator, and these have runs of blanks or any of several.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bvpfs {

using Cells = std::vector<std::string>;

// Cuts `line` at each of `separators` outside double quotes, into at least one cell. If a space is among
// them, a run of separators counts as one. Only quoted text keeps the blanks at its ends.
Cells csv_cells(std::string_view line, std::string_view separators);

// Whether `line` has only separators, quotes and blanks, as a spreadsheet saves an empty row.
bool is_empty_row(std::string_view line);

// The position in `heading` of the first of `names`, which are synonyms between commas, that it has.
std::optional<size_t> find_column(const Cells& heading, std::string_view names);

}  // namespace bvpfs
