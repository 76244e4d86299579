// What the formats with a text header share: lines, fields, and the ways to say where the data is.
#pragma once

#include <map>
#include <optional>

#include "core/base/error.h"
#include "core/base/input_files.h"
#include "core/base/text.h"
#include "core/imports/byte_source.h"

namespace bvpfs {

// The lines at the start of a file that may go on with binary data.
class HeaderLines {
 public:
  explicit HeaderLines(const std::string& path, uint64_t start = 0);

  // Trimmed, and with no BOM. Nothing at the end of the file.
  std::optional<std::string> next();
  uint64_t position() const { return position_; }  // in the file, after the last line returned
  const std::string& path() const { return path_; }

 private:
  std::string path_;
  Source source_;
  std::string text_;  // all that was read
  size_t used_ = 0;
  uint64_t position_;
  bool ends_with_cr_ = false;
};

// Named values, whatever the letter case of their names. `keys` are synonyms between commas.
class Fields {
 public:
  void add(std::string_view key, std::string_view value);

  std::string text(std::string_view keys) const;  // "" if absent

  // Throws if the field is there, but is not exactly `count` numbers.
  template <class Number>
  std::optional<std::vector<Number>> numbers(std::string_view keys, size_t count) const {
    const std::string value = text(keys);
    if (value.empty()) return std::nullopt;
    std::vector<Number> result;
    for (const std::string_view word : split(value, " \t")) {
      if (word.empty()) continue;
      const std::optional<Number> number = to_number<Number>(word);
      if (!number) fail_numbers(keys, count, std::is_integral_v<Number>);
      result.push_back(*number);
    }
    if (result.size() != count) fail_numbers(keys, count, std::is_integral_v<Number>);
    return result;
  }

  template <class Number>
  std::optional<Number> number(std::string_view keys) const {
    const auto values = numbers<Number>(keys, 1);
    return values ? std::optional(values->front()) : std::nullopt;
  }

 private:
  [[noreturn]] void fail_numbers(std::string_view keys, size_t count, bool whole) const;

  std::map<std::string, std::string> values_;
};

// Returns `bytes` bytes of voxels from the file `path`, of which the header takes the first `start`.
using OpenData = std::function<Source(const std::string& path, uint64_t start, uint64_t bytes)>;

// The `bytes` bytes of a volume whose header says that they are in `files`. That is "" for the rest of the
// header's own file, a name, "LIST" for the names on the remaining lines, or a pattern such as "slice%03d.raw
// 1 40 1".
Source data_files(HeaderLines& header, const std::string& files, uint64_t bytes, const OpenData& open,
                  InputFiles& inputs);

// A file from `skipped` bytes after `start`, or its last `bytes` bytes if `skipped` is -1.
Source source_after(const std::string& path, uint64_t start, int64_t skipped, uint64_t bytes);

}  // namespace bvpfs
