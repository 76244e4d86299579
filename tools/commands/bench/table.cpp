#include "tools/commands/bench/table.h"

#include <fmt/format.h>

#include <cmath>

#include "core/base/text.h"

namespace bvpfs::bench {
namespace {

std::vector<Column> row_of(const Result& result) {
  const Measurement& measured = result.measured;
  const auto text = [](std::string heading, std::string_view cell) {
    return Column{std::move(heading), false, {on_one_line(cell)}};
  };
  const auto number = [](std::string heading, std::optional<double> value, double scale = 1) {
    return Column{std::move(heading), true, {value ? three_digits(*value * scale) : ""}};
  };
  std::vector<Column> row{
      text("pattern", result.pattern->name),
      text("target", result.target),
      text("start", result.start),
      text("access", result.access),
      text("chunking", result.chunking),
      text("cache", result.cache_size),
      text("chunk", measured.chunk_shape ? to_string(*measured.chunk_shape) : ""),
      number("median ms", measured.seconds_at(0.5), 1e3),
      number("MB/s", measured.bytes_per_second(), 1e-6),
  };
  for (size_t index = 0; index < kLatencyPercentiles.size(); ++index) {
    row.push_back(
        number(fmt::format("p{} us", kLatencyPercentiles[index]), measured.latency_microseconds[index]));
  }
  row.push_back(number("hit %", measured.hit_rate(), 100));
  row.push_back(number("decoded", measured.decoded_per_byte()));
  row.push_back(number("fetched", measured.fetched_per_byte()));
  row.push_back(text("checksum", fmt::format("{:016x}", measured.checksum)));
  return row;
}

}  // namespace

std::vector<Column> columns_of(std::span<const Result> results) {
  std::vector<Column> columns = row_of(results.front());
  for (const Result& result : results.subspan(1)) {
    const std::vector<Column> row = row_of(result);
    for (size_t index = 0; index < row.size(); ++index) columns[index].cells.push_back(row[index].cells[0]);
  }
  std::erase_if(columns, [](const Column& column) {
    return std::all_of(column.cells.begin(), column.cells.end(), std::mem_fn(&std::string::empty));
  });
  return columns;
}

std::string results_table(std::span<const Result> results) {
  std::vector<std::string> lines(results.size() + 1);
  for (Column& column : columns_of(results)) {
    column.cells.insert(column.cells.begin(), column.heading);
    size_t width = 0;
    for (const std::string& cell : column.cells) width = std::max(width, cell.size());
    for (size_t line = 0; line < lines.size(); ++line) {
      const std::string_view cell = column.cells[line].empty() ? "-" : std::string_view(column.cells[line]);
      lines[line] +=
          column.numeric ? fmt::format("{:>{}}  ", cell, width) : fmt::format("{:<{}}  ", cell, width);
    }
  }
  std::string table;
  for (const std::string& line : lines) table += fmt::format("{}\n", trimmed(line));
  return table;
}

std::string three_digits(double value) {
  if (value <= 0) return "0";
  return fmt::format("{:.{}f}", value, std::clamp(2 - static_cast<int>(std::floor(std::log10(value))), 0, 4));
}

std::string format_time(double seconds) {
  if (seconds >= 0.9995) return fmt::format("{:.3g} s", seconds);
  return seconds >= 0.9995e-3 ? fmt::format("{:.3g} ms", seconds * 1e3)
                              : fmt::format("{:.3g} µs", seconds * 1e6);
}

}  // namespace bvpfs::bench
