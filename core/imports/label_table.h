// Cutting a label table into cells. There is no standard: docs/import.md lists the layouts that atlases use.
#pragma once

#include <array>

#include "core/base/csv.h"

namespace bvpfs {

struct LabelRow {
  size_t line;
  Cells cells;
};

// What a heading says that each column holds.
struct LabelColumns {
  size_t count;
  size_t value;
  size_t name;
  std::optional<size_t> colour;  // "#rrggbb"
  std::optional<std::array<size_t, 3>> channels;
};

struct LabelTable {
  char separator = 0;
  std::optional<LabelColumns> columns;
  std::vector<LabelRow> rows;
};

// Has at least one row, and each row at least one cell.
LabelTable read_label_table(std::string_view text);

bool is_number(const std::string& cell);

}  // namespace bvpfs
