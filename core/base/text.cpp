#include "core/base/text.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/base/error.h"

namespace bvpfs {
namespace {

// Of the UTF-8 character that `text` starts with, or 0 if that is malformed. Requires that it is not empty.
size_t character_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7F >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (next & 0x3F);
  }
  constexpr uint32_t kLeastOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code >= kLeastOfLength[length] && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

}  // namespace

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

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const size_t length = character_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string with_controls_replaced(std::string_view text, std::string (*replacement)(uint8_t code)) {
  std::string result;
  size_t copied = 0;
  for (size_t at = 0, length = 0; at < text.size(); at += length) {
    length = std::max<size_t>(character_length(text.substr(at)), 1);
    // From U+0080 to U+00BF, a character is 0xC2 and then its own code.
    if (length > 1 && text[at] != '\xC2') continue;
    const auto code = static_cast<uint8_t>(text[at + length - 1]);
    if (code >= 0x20 && (code < 0x7F || code > 0x9F)) continue;
    result.append(text.substr(copied, at - copied)).append(replacement(code));
    copied = at + length;
  }
  result.append(text.substr(copied));
  return result;
}

std::string on_one_line(std::string_view text) {
  return with_controls_replaced(text, [](uint8_t) { return std::string(" "); });
}

std::string unicode_escape(uint8_t code) {
  return fmt::format("\\u{:04x}", code);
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

Size parse_size(std::string_view text) {
  const std::string lower = lower_case(trimmed(text));
  const std::string_view digits = std::string_view(lower).substr(0, lower.find_first_not_of("0123456789."));
  const std::string_view unit = trimmed(std::string_view(lower).substr(digits.size()));

  double scale = 0;
  if (unit.empty() || unit == "b" || unit == "%") {
    scale = 1;
  } else if (const size_t power = std::string_view("kmgtp").find(unit[0]); power != std::string_view::npos) {
    const std::string_view rest = unit.substr(1);
    if (rest.empty() || rest == "b" || rest == "i" || rest == "ib") scale = std::pow(1024, power + 1);
  }
  const std::optional<double> number = to_number<double>(digits);
  if (!number || scale == 0 || *number * scale >= 0x1p62 || (unit == "%" && *number > 100)) {
    fail(Cause::usage, "'{}' is not a size such as 512M, 2GiB, 1.5g or 25%", text);
  }
  return {*number * scale, unit == "%"};
}

std::string format_size(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  auto value = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return fmt::format("{:.1f} {}iB", value, "KMGTPE"[unit]);
}

}  // namespace bvpfs
