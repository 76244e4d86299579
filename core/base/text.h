// Text as people type and save it.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bvpfs {

std::string lower_case(std::string_view text);  // ASCII only
std::string_view trimmed(std::string_view text);
bool is_utf8(std::string_view text);

// `text` with replacement(code) in place of each control character: C0, DEL and C1. A byte from 0x80 to 0x9F
// that is no part of a UTF-8 character counts too, since an 8-bit terminal obeys it.
std::string with_controls_replaced(std::string_view text, std::string (*replacement)(uint8_t code));
std::string on_one_line(std::string_view text);  // each control character becomes a space
std::string unicode_escape(uint8_t code);        // as in JSON: a backslash, "u00" and two hexadecimal digits

// Cuts at every one of `separators`. Parts are trimmed, and may be empty.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// The trimmed lines of a text file, blank ones included, whatever its line ends and with no BOM.
// Throws if the file is not 8-bit text.
std::vector<std::string_view> lines_of(std::string_view text);

// The whole of `text` as a number, in no locale.
template <class Number>
std::optional<Number> to_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// Exactly three numbers, between any of `separators`.
template <class Number>
std::optional<std::array<Number, 3>> to_triple(std::string_view text, std::string_view separators) {
  const std::vector<std::string_view> parts = split(text, separators);
  if (parts.size() != 3) return std::nullopt;
  std::array<Number, 3> numbers{};
  for (size_t index = 0; index < 3; ++index) {
    const std::optional<Number> number = to_number<Number>(parts[index]);
    if (!number) return std::nullopt;
    numbers[index] = *number;
  }
  return numbers;
}

// So many bytes, or a percentage of something.
struct Size {
  double amount = 0;
  bool is_percentage = false;

  uint64_t bytes(uint64_t whole) const {
    return static_cast<uint64_t>(is_percentage ? amount * (static_cast<double>(whole) / 100) : amount);
  }
};

// "512M", "2GiB", "1.5g" (all powers of 1024), plain bytes, or "25%". Throws a usage error.
Size parse_size(std::string_view text);
std::string format_size(uint64_t bytes);  // "1.5 GiB"

}  // namespace bvpfs
