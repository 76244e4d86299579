// Label tables. There is no standard: docs/import.md lists the layouts that atlases use.
#include <fmt/format.h>
#include <iconv.h>

#include <cmath>
#include <map>
#include <set>

#include "core/error.h"
#include "core/file.h"
#include "core/formats/labels.h"
#include "core/text.h"

namespace bvpfs {
namespace {

using Cells = std::vector<std::string>;
using Colour = std::array<uint8_t, 3>;

struct Row {
  size_t line;
  Cells cells;
};

// What a heading says that each column holds.
struct Columns {
  size_t count;
  size_t value;
  size_t name;
  std::optional<size_t> colour;  // "#rrggbb"
  std::optional<std::array<size_t, 3>> channels;
};

struct Table {
  char separator = 0;
  std::optional<Columns> columns;
  std::vector<Row> rows;
};

bool is_utf8(std::string text) {
  const std::unique_ptr<void, decltype(&iconv_close)> converter(iconv_open("UTF-8", "UTF-8"), iconv_close);
  char* from = text.data();
  char* to = text.data();
  size_t left = text.size();
  size_t room = text.size();
  return iconv(converter.get(), &from, &left, &to, &room) == 0;
}

// Cuts at `separator` outside double quotes. A space stands for any run of blanks.
Cells cells_of(std::string_view line, char separator) {
  Cells cells(1);
  bool quoted = false;
  for (size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    if (quoted && line.substr(at, 2) == "\"\"") {
      cells.back() += line[at++];
    } else if (letter == '"' && (quoted || trimmed(cells.back()).empty())) {
      quoted = !quoted;
    } else if (quoted || (letter != separator && !(separator == ' ' && letter == '\t'))) {
      cells.back() += letter;
    } else if (separator != ' ' || !cells.back().empty()) {
      cells.emplace_back();
    }
  }
  for (std::string& cell : cells) cell = std::string(trimmed(cell));
  return cells;
}

bool is_number(const std::string& cell) {
  return std::isfinite(to_number<double>(cell).value_or(NAN));
}

// The position of the first of `names` that is among `cells`.
std::optional<size_t> column(const Cells& cells, std::string_view names) {
  for (const std::string_view name : split(names, ",")) {
    const auto found = std::find(cells.begin(), cells.end(), name);
    if (found != cells.end()) return found - cells.begin();
  }
  return std::nullopt;
}

std::optional<Columns> heading_of(std::string_view line, char separator) {
  Cells cells = cells_of(lower_case(line), separator);
  for (std::string& cell : cells)
    std::erase_if(cell, [](char letter) { return letter == ' ' || letter == '_'; });
  const auto value = column(cells, "value,labelvalue,labelid,id,roiid,index,labelindex,number,no,label");
  const auto name = column(cells, "name,labelname,roiname,label,region,structure,description");
  if (!value || !name || value == name) return std::nullopt;
  Columns columns{cells.size(), *value, *name, column(cells, "colour,color,hex")};
  const auto red = column(cells, "r,red,colorr");
  const auto green = column(cells, "g,green,colorg");
  const auto blue = column(cells, "b,blue,colorb");
  if (red && green && blue) columns.channels = {*red, *green, *blue};
  return columns;
}

// The separator that follows the number at the start of `line`, if it starts with one.
std::optional<char> separator_after_value(std::string_view line) {
  const size_t end = line.find_first_not_of("\"+-.0123456789 ");
  const size_t digit = line.find_first_not_of("\"+-");
  if (digit == std::string_view::npos || !to_number<int>(line.substr(digit, 1))) return std::nullopt;
  const bool delimited =
      end != std::string_view::npos && std::string_view("\t,;|").find(line[end]) != std::string_view::npos;
  return delimited ? line[end] : ' ';
}

std::optional<Colour> hex_colour(std::string_view text) {
  if (text.starts_with('#')) text.remove_prefix(1);
  uint32_t bits = 0;
  if (text.size() != 6 || std::from_chars(text.begin(), text.end(), bits, 16).ptr != text.end())
    return std::nullopt;
  return Colour{static_cast<uint8_t>(bits >> 16), static_cast<uint8_t>(bits >> 8),
                static_cast<uint8_t>(bits)};
}

// Whole numbers up to 255, or fractions up to 1.
std::optional<Colour> channel_colour(const std::array<std::string, 3>& cells) {
  Real3 channels{};
  for (int index = 0; index < 3; ++index) channels[index] = to_number<double>(cells[index]).value_or(-1);
  const bool fractions = (cells[0] + cells[1] + cells[2]).find('.') != std::string::npos &&
                         std::max({channels[0], channels[1], channels[2]}) <= 1;
  return colour_of(channels, fractions ? 1 : 255);
}

int64_t value_of(std::string_view cell) {
  // Spreadsheets and NumPy write "7.0".
  const size_t point = std::min(cell.find('.'), cell.size());
  const std::optional<int64_t> value = to_number<int64_t>(cell.substr(0, point));
  if (!value || cell.substr(point).find_first_not_of(".0") != std::string_view::npos) {
    fail(Cause::invalid, "'{}' is not a whole number; a row needs a label's value and its name",
         cell.substr(0, 40));
  }
  if (cell.size() - point == 4) fail(Cause::invalid, "'{}' is ambiguous; write values as plain digits", cell);
  return *value;
}

Label label_under_heading(const Cells& cells, const Columns& columns) {
  const auto cell = [&](size_t index) { return index < cells.size() ? cells[index] : ""; };
  Label label{value_of(cell(columns.value)), cell(columns.name)};
  std::string colour;
  if (columns.colour) {
    colour = cell(*columns.colour);
    label.colour = hex_colour(colour);
  } else if (const auto& at = columns.channels) {
    colour = fmt::format("{} {} {}", cell((*at)[0]), cell((*at)[1]), cell((*at)[2]));
    label.colour = channel_colour({cell((*at)[0]), cell((*at)[1]), cell((*at)[2])});
  }
  if (!label.colour && !trimmed(colour).empty() && colour != "n/a") {
    fail(Cause::invalid, "'{}' is not a colour; write #rrggbb, or columns r, g and b from 0 to 255", colour);
  }
  return label;
}

// The value comes first, the name is the first text, and a colour is #rrggbb or the first three numbers.
Label label_without_heading(const Cells& cells) {
  Label label{value_of(cells[0])};
  if (cells.size() < 2) fail(Cause::invalid, "the label {} has no name", label.value);
  const auto text = std::find_if(cells.begin() + 1, cells.end(),
                                 [](const std::string& cell) { return !cell.empty() && !is_number(cell); });
  const auto name = text == cells.end() ? cells.begin() + 1 : text;
  label.name = *name;
  Cells numbers;
  for (auto cell = cells.begin() + 1; cell != cells.end(); ++cell) {
    if (cell != name && is_number(*cell)) numbers.push_back(*cell);
    if (cell != name && cell->starts_with('#') && !label.colour) label.colour = hex_colour(*cell);
  }
  if (!label.colour && numbers.size() >= 3)
    label.colour = channel_colour({numbers[0], numbers[1], numbers[2]});
  return label;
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
void join_names(std::vector<Row>& rows) {
  size_t columns = 4;
  for (Row& row : rows) {
    Cells& cells = row.cells;
    const auto comment =
        std::find_if(cells.begin() + 1, cells.end(), [](const auto& cell) { return cell == "#"; });
    cells.erase(comment, cells.end());
    const auto last_word = std::find_if_not(
        cells.rbegin(), cells.rend() - std::min<size_t>(2, cells.size()),
        [](const auto& cell) { return is_number(cell) || (cell.starts_with('#') && hex_colour(cell)); });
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
    for (const Row& row : rows) names.insert(joined(row.cells)[1]);
    if (names.size() * 10 < rows.size() * 9 && !rows[0].cells.back().starts_with('#')) columns = 0;
  }
  for (Row& row : rows) row.cells = joined(row.cells);
}

// Finds the separator, the heading if there is one, and the lines that are rows. What comes before is a
// title.
Table table_of(const std::vector<std::string_view>& lines) {
  Table table;
  for (size_t index = 0; index < lines.size(); ++index) {
    const std::string_view line = lines[index];
    if (line.starts_with('#') || line.find_first_not_of(",;|\t\" ") == std::string_view::npos) continue;
    if (!table.separator) table.separator = separator_after_value(line).value_or(0);
    if (table.separator) table.rows.push_back({index + 1});
    // A heading may follow one line that looked like a row, since a title can start with a number.
    if (table.rows.size() > 2 || separator_after_value(line)) continue;
    for (const char separator : {'\t', ',', ';', '|', ' '}) {
      if (const std::optional<Columns> columns = heading_of(line, separator); columns && !table.columns) {
        table = {separator, columns};
      }
    }
  }
  return table;
}

void cut_rows(const std::vector<std::string_view>& lines, Table& table) {
  // Tables that are lined up by eye mix tabs and spaces.
  const auto lined_up = [&](const Row& row) {
    const std::string_view line = lines[row.line - 1];
    const Cells last = cells_of(split(line, "\t").back(), ' ');
    return separator_after_value(line) != '\t' ||
           (last.size() >= 3 && std::all_of(last.end() - 3, last.end(), is_number));
  };
  if (!table.columns && table.separator == '\t' &&
      std::any_of(table.rows.begin(), table.rows.end(), lined_up)) {
    table.separator = ' ';
  }
  for (Row& row : table.rows) {
    Cells& cells = row.cells = cells_of(lines[row.line - 1], table.separator);
    if (table.separator == ' ' && table.columns && cells.size() > table.columns->count) {
      join_words(cells, table.columns->name, table.columns->name + 1 + cells.size() - table.columns->count);
    }
  }
  if (table.separator == ' ' && !table.columns) join_names(table.rows);
}

}  // namespace

std::optional<Colour> colour_of(const Real3& channels, double full) {
  Colour colour{};
  for (int index = 0; index < 3; ++index) {
    if (!(channels[index] >= 0 && channels[index] <= full)) return std::nullopt;
    colour[index] = static_cast<uint8_t>(std::lround(channels[index] * 255 / full));
  }
  return colour;
}

std::vector<Label> parse_labels(std::string_view text) {
  const std::vector<std::string_view> lines = lines_of(text);
  if (lines[0].starts_with('<'))
    fail(Cause::invalid, "this is XML; give a table with a value and a name in each row");
  Table table = table_of(lines);
  if (table.rows.empty())
    fail(Cause::invalid, "found no labels; each row needs a value and a name, as in '1 Cortex'");
  cut_rows(lines, table);

  std::map<int64_t, Label> by_value;
  for (const Row& row : table.rows) {
    at_place(fmt::format("line {}", row.line), [&] {
      const Label label =
          table.columns ? label_under_heading(row.cells, *table.columns) : label_without_heading(row.cells);
      if (!is_utf8(label.name)) fail(Cause::invalid, "the name is not UTF-8; save the table as UTF-8 text");
      const Label& first = by_value.emplace(label.value, label).first->second;
      if (first != label) fail(Cause::invalid, "the value {} is already '{}'", label.value, first.name);
    });
  }
  return sorted_labels(std::move(by_value));
}

std::vector<Label> sorted_labels(std::map<int64_t, Label> by_value) {
  std::vector<Label> labels;
  for (auto& entry : by_value) labels.push_back(std::move(entry.second));
  return labels;
}

std::vector<Label> import_labels(const std::string& path) {
  const std::string text = read_file(path, kMostLabelTableBytes);
  return at_place(path, [&] { return parse_labels(text); });
}

std::string labels_tsv(const std::vector<Label>& labels) {
  std::string text(kLabelsHeading);
  for (const Label& label : labels) {
    std::string name = on_one_line(label.name);
    if (trimmed(name).starts_with('"')) {
      std::string quoted;
      for (const char letter : name) quoted.append(letter == '"' ? 2 : 1, letter);
      name = '"' + quoted + '"';
    }
    text += fmt::format("{}\t{}\t{}\n", label.value, name,
                        label.colour ? fmt::format("#{:02x}", fmt::join(*label.colour, "")) : "");
  }
  return text;
}

}  // namespace bvpfs
