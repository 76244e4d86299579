#include "core/base/trace.h"

#include <fcntl.h>

#include <algorithm>
#include <map>
#include <optional>

#include "core/base/csv.h"
#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

constexpr auto kFlushPeriod = std::chrono::milliseconds(50);

struct Columns {
  std::string_view separator;
  size_t count;
  size_t offset;
  size_t size;
  std::optional<size_t> file;
};

std::optional<Columns> columns_in(std::string_view line) {
  for (const std::string_view separator : {",", ";", "\t"}) {
    const Cells names = csv_cells(lower_case(line), separator);
    const std::optional<size_t> offset = find_column(names, "offset");
    const std::optional<size_t> size = find_column(names, "size");
    if (offset && size) return Columns{separator, names.size(), *offset, *size, find_column(names, "file")};
  }
  return std::nullopt;
}

}  // namespace

TraceWriter::TraceWriter(const std::string& path) : file_(File::open(path, O_WRONLY | O_CREAT | O_TRUNC)) {
  file_.write(bytes_of("seconds,file,offset,size\n"));
  writer_ = std::thread(&TraceWriter::write_until_closed, this);
}

TraceWriter::~TraceWriter() {
  {
    const Lock lock(mutex_);
    closed_ = true;
  }
  changed_.notify_one();
  writer_.join();
}

void TraceWriter::record(std::string_view file, uint64_t offset, uint64_t size) {
  // Names come from the asset, and a spreadsheet would run one that starts like a formula.
  std::string name = file.find_first_of("=+-@") == 0 ? "./" : "";
  for (const char letter : on_one_line(file)) name.append(letter == '"' ? 2 : 1, letter);

  const Lock lock(mutex_);
  if (closed_) return;
  const std::chrono::duration<double> time = Clock::now() - start_;
  if (pending_.empty()) changed_.notify_one();
  pending_ += fmt::format("{:.6f},\"{}\",{},{}\n", time.count(), name, offset, size);
}

void TraceWriter::write_until_closed() {
  const NoFailAllocations no_fail;
  std::string lines;
  try {
    for (bool last = false; !last; lines.clear()) {
      {
        Lock lock(mutex_);
        while (!closed_ && pending_.empty()) lock.wait(changed_);
        const Clock::time_point due = Clock::now() + kFlushPeriod;
        while (!closed_ && lock.wait_until(changed_, due)) continue;
        last = closed_;
        lines.swap(pending_);
      }
      file_.write(bytes_of(lines));
    }
  } catch (const Error& error) {
    log(Severity::error, fmt::format("the trace is incomplete: {}", error.what()));
    const Lock lock(mutex_);
    closed_ = true;
  }
}

Trace parse_trace(std::string_view text) {
  Trace trace;
  std::map<std::string, uint32_t> files;
  std::optional<Columns> columns;
  size_t line_number = 0;
  for (const std::string_view line : lines_of(text)) {
    ++line_number;
    if (!columns) {
      columns = columns_in(line);  // what comes before the header is a title
      continue;
    }
    if (is_empty_row(line)) continue;

    const Cells row = csv_cells(line, columns->separator);
    const auto blank = [](const std::string& field) { return field.empty(); };
    if (row.size() <= std::max({columns->offset, columns->size, columns->file.value_or(0)}) ||
        !std::all_of(row.begin() + std::min(row.size(), columns->count), row.end(), blank)) {
      fail(Cause::invalid, "line {} has {} fields, but the header has {}", line_number, row.size(),
           columns->count);
    }
    const auto bytes_in = [&](size_t column, std::string_view name) {
      std::string_view digits = row[column];
      if (digits.ends_with(".0")) digits.remove_suffix(2);  // as data frames write whole numbers
      if (const auto number = to_number<uint64_t>(digits)) return *number;
      fail(Cause::invalid, "line {}: the {} '{}' is not a whole number of bytes in plain digits", line_number,
           name, on_one_line(row[column].substr(0, 40)));
    };
    std::string name = columns->file ? row[*columns->file] : "";
    if (name.starts_with("./")) name.erase(0, 2);
    const auto [file, is_new] = files.try_emplace(name, trace.files.size());
    if (is_new) trace.files.push_back(name);
    trace.reads.push_back(
        {file->second, bytes_in(columns->offset, "offset"), bytes_in(columns->size, "size")});
  }
  if (!columns) fail(Cause::invalid, "no line names the columns 'offset' and 'size', so this is not a trace");
  return trace;
}

}  // namespace bvpfs
