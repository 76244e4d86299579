// Labels from the cells of a table.
#include <fmt/format.h>

#include <cmath>
#include <map>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/text.h"
#include "core/base/text_cell.h"
#include "core/imports/label_table.h"
#include "core/imports/labels.h"

namespace bvpfs {
namespace {

using Colour = std::array<uint8_t, 3>;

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
  if (const std::optional<int64_t> value = to_number<int64_t>(cell)) return *value;
  // Spreadsheets and NumPy write "7.0" and "7e+00". But "7.000" may mean seven thousand.
  const double value = to_number<double>(cell).value_or(NAN);
  if (value != std::trunc(value) || std::abs(value) > 0x1p53 || cell.ends_with(".000")) {
    fail(Cause::invalid,
         "'{:.40}' is not a whole number in plain digits; a row needs a label's value and its name", cell);
  }
  return static_cast<int64_t>(value);
}

Label label_under_heading(const Cells& cells, const LabelColumns& columns) {
  const auto cell = [&](size_t index) { return index < cells.size() ? cells[index] : ""; };
  Label label{value_of(cell(columns.value)), text_from_cell(cell(columns.name))};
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

  const auto is_colour = [](const std::string& cell) { return cell.starts_with('#') && hex_colour(cell); };
  const auto text = std::find_if(cells.begin() + 1, cells.end(), [&](const std::string& cell) {
    return !cell.empty() && !is_number(cell) && !is_colour(cell);
  });
  if (text == cells.end() && (cells.size() == 1 || cells.size() > 3 || is_colour(cells[1])))
    fail(Cause::invalid, "the label {} has no name", label.value);
  const auto name = text == cells.end() ? cells.begin() + 1 : text;
  label.name = *name;
  Cells numbers;
  for (auto cell = cells.begin() + 1; cell != cells.end(); ++cell) {
    if (cell != name && is_number(*cell)) numbers.push_back(*cell);
    if (is_colour(*cell) && !label.colour) label.colour = hex_colour(*cell);
  }
  if (!label.colour && numbers.size() >= 3)
    label.colour = channel_colour({numbers[0], numbers[1], numbers[2]});
  return label;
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
  const LabelTable table = read_label_table(text);

  std::map<int64_t, Label> by_value;
  for (const LabelRow& row : table.rows) {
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

std::vector<Label> import_labels(const std::string& path, InputFiles& inputs) {
  inputs.add(path);
  const std::string text = read_file(path, kMaxLabelTableBytes);
  return at_place(path, [&] { return parse_labels(text); });
}

}  // namespace bvpfs
