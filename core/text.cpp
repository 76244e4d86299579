#include "core/text.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace bvpfs {

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::string on_one_line(std::string_view text) {
  std::string result(text);
  std::replace_if(
      result.begin(), result.end(), [](unsigned char byte) { return byte < 0x20 || byte == 0x7f; }, ' ');
  return result;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  while (true) {
    const size_t end = text.find_first_of(separators);
    parts.push_back(trimmed(text.substr(0, end)));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::vector<std::string_view> lines_of(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    fail(Cause::invalid, "this is UTF-16 or binary data; save it as UTF-8 text");
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  return split(text, text.find('\n') == std::string_view::npos ? "\r" : "\n");
}

uint64_t parse_size(std::string_view text, uint64_t whole) {
  const std::string lower = lower_case(trimmed(text));
  const std::string_view digits = std::string_view(lower).substr(0, lower.find_first_not_of("0123456789."));
  const std::string_view unit = trimmed(std::string_view(lower).substr(digits.size()));

  double scale = 0;
  if (unit.empty() || unit == "b") {
    scale = 1;
  } else if (unit == "%") {
    scale = static_cast<double>(whole) / 100;
  } else if (const size_t power = std::string_view("kmgtp").find(unit[0]); power != std::string_view::npos) {
    const std::string_view rest = unit.substr(1);
    if (rest.empty() || rest == "b" || rest == "i" || rest == "ib") scale = std::pow(1024, power + 1);
  }
  const std::optional<double> number = to_number<double>(digits);
  if (!number || scale == 0 || *number * scale >= 0x1p62 || (unit == "%" && *number > 100)) {
    fail(Cause::usage, "'{}' is not a size such as 512M, 2GiB, 1.5g or 25%", text);
  }
  return static_cast<uint64_t>(*number * scale);
}

std::string format_size(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  auto value = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return fmt::format("{:.1f} {}iB", value, "KMGTPE"[unit]);
}

}  // namespace bvpfs
