#include "core/imports/label_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

// A space stands for any run of blanks. Blanks around a cell mean nothing, even inside quotes.
Cells cells_of(std::string_view line, char separator) {
  Cells cells = csv_cells(line, separator == ' ' ? " \t" : std::string_view(&separator, 1));
  for (std::string& cell : cells) cell = std::string(trimmed(cell));
  return cells;
}

std::optional<LabelColumns> heading_of(std::string_view line, char separator) {
  Cells cells = cells_of(lower_case(line), separator);
  for (std::string& cell : cells)
    std::erase_if(cell, [](char letter) { return letter == ' ' || letter == '_'; });
  const auto value = find_column(cells, "value,labelvalue,labelid,id,roiid,index,labelindex,number,no,label");
  const auto name = find_column(cells, "name,labelname,roiname,label,region,structure,description");
  if (!value || !name || value == name) return std::nullopt;
  LabelColumns columns{cells.size(), *value, *name, find_column(cells, "colour,color,hex")};
  const auto red = find_column(cells, "r,red,colorr");
  const auto green = find_column(cells, "g,green,colorg");
  const auto blue = find_column(cells, "b,blue,colorb");
  if (red && green && blue) columns.channels = {*red, *green, *blue};
  return columns;
}

// The separator that follows the number at the start of `line`, if it starts with one.
std::optional<char> separator_after_value(std::string_view line) {
  line = trimmed(line);
  const size_t end = line.find_first_not_of("\"+-.0123456789eE ");
  const size_t digit = line.find_first_not_of("\"+-");
  if (digit == std::string_view::npos || !to_number<int>(line.substr(digit, 1))) return std::nullopt;
  const bool delimited =
      end != std::string_view::npos && std::string_view("\t,;|").find(line[end]) != std::string_view::npos;
  return delimited ? line[end] : ' ';
}

// Makes one cell of those from `first` up to `last`.
void join_words(Cells& cells, size_t first, size_t last) {
  if (last <= first) return;
  cells[first] = fmt::format("{}", fmt::join(cells.data() + first, cells.data() + last, " "));
  cells.erase(cells.begin() + static_cast<ptrdiff_t>(first) + 1,
              cells.begin() + static_cast<ptrdiff_t>(last));
}

// Where blanks separate, a name may be several words. Numbers after it are columns of their own if every row
// has them and the names stay distinct without them: "1 Precentral_L 2001", but "1 Area 4" and "2 Area 6".
void join_names(std::vector<LabelRow>& rows) {
  size_t columns = 4;
  for (LabelRow& row : rows) {
    Cells& cells = row.cells;
    const auto comment =
        std::find_if(cells.begin() + 1, cells.end(), [](const auto& cell) { return cell == "#"; });
    cells.erase(comment, cells.end());
    const auto last_word =
        std::find_if_not(cells.rbegin(), cells.rend() - std::min<size_t>(2, cells.size()),
                         [](const auto& cell) { return is_number(cell) || cell.starts_with('#'); });
    columns = std::min<size_t>(columns, last_word - cells.rbegin());
  }
  const auto joined = [&](Cells cells) {
    const size_t word = std::find_if_not(cells.begin() + 1, cells.end(), is_number) - cells.begin();
    const bool follows_colour = word >= 4 && word < cells.size();
    join_words(cells, follows_colour ? word : 1, cells.size() - columns);
    return cells;
  };
  if (columns == 1 || columns == 2) {
    std::set<std::string> names;
    for (const LabelRow& row : rows) names.insert(joined(row.cells)[1]);
    if (names.size() * 10 < rows.size() * 9 && !rows[0].cells.back().starts_with('#')) columns = 0;
  }
  for (LabelRow& row : rows) row.cells = joined(row.cells);
}

// Finds the separator, the heading if there is one, and the lines that are rows. What comes before is a
// title.
LabelTable table_of(const std::vector<std::string_view>& lines) {
  LabelTable table;
  for (size_t index = 0; index < lines.size(); ++index) {
    const std::string_view line = lines[index];
    // Under a heading, a row may start with its colour.
    const bool fills_columns = table.columns && table.separator != ' ' &&
                               cells_of(line, table.separator).size() == table.columns->count;
    const bool is_comment = trimmed(line).starts_with('#') && (!fills_columns || line.starts_with("# "));
    if (is_comment || is_empty_row(line)) continue;
    if (!table.separator) table.separator = separator_after_value(line).value_or(0);
    if (table.separator) table.rows.push_back({index + 1});
    // A heading may follow one line that looked like a row, since a title can start with a number.
    if (table.rows.size() > 2 || separator_after_value(line)) continue;
    for (const char separator : {'\t', ',', ';', '|', ' '}) {
      if (const std::optional<LabelColumns> columns = heading_of(line, separator);
          columns && !table.columns) {
        table = {separator, columns};
      }
    }
  }
  return table;
}

void cut_rows(const std::vector<std::string_view>& lines, LabelTable& table) {
  // Tables that are lined up by eye mix tabs and spaces.
  const auto lined_up = [&](const LabelRow& row) {
    const std::string_view line = lines[row.line - 1];
    const Cells last = cells_of(split(line, "\t").back(), ' ');
    return separator_after_value(line) != '\t' ||
           (last.size() >= 3 && std::all_of(last.end() - 3, last.end(), is_number));
  };
  if (!table.columns && table.separator == '\t' &&
      std::any_of(table.rows.begin(), table.rows.end(), lined_up)) {
    table.separator = ' ';
  }
  for (LabelRow& row : table.rows) {
    const std::string_view line = lines[row.line - 1];
    Cells& cells = row.cells = cells_of(table.columns ? line : trimmed(line), table.separator);
    if (table.separator == ' ' && table.columns && cells.size() > table.columns->count) {
      join_words(cells, table.columns->name, table.columns->name + 1 + cells.size() - table.columns->count);
    }
  }
  if (table.separator == ' ' && !table.columns) join_names(table.rows);
}

}  // namespace

LabelTable read_label_table(std::string_view text) {
  std::vector<std::string_view> lines = lines_of(text);
  // A line's leading tabs are empty cells, which trimming took away.
  for (std::string_view& line : lines) {
    while (!line.empty() && line.data() > text.data() && line.data()[-1] == '\t')
      line = {line.data() - 1, line.size() + 1};
  }
  if (lines[0].starts_with('<'))
    fail(Cause::invalid, "this is XML; give a table with a value and a name in each row");
  LabelTable table = table_of(lines);
  if (table.rows.empty())
    fail(Cause::invalid, "found no labels; each row needs a value and a name, as in '1 Cortex'");
  cut_rows(lines, table);
  return table;
}

bool is_number(const std::string& cell) {
  return std::isfinite(to_number<double>(cell).value_or(NAN));
}

}  // namespace bvpfs
