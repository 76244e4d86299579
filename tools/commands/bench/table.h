// Results as rows of text, for the terminal and for the report.
#pragma once

#include "tools/commands/bench/measure.h"

namespace bvpfs::bench {

struct Column {
  std::string heading;
  bool numeric = false;
  std::vector<std::string> cells;  // one a result
};

// Columns that no result has a value for are left out.
std::vector<Column> columns_of(std::span<const Result> results);
std::string results_table(std::span<const Result> results);

std::string three_digits(double value);   // "0.0123", "12.3", "12345"
std::string format_time(double seconds);  // "12.3 ms"

}  // namespace bvpfs::bench
