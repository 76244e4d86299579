#include "core/base/text_cell.h"

#include "core/base/text.h"

namespace bvpfs {
namespace {

constexpr std::string_view kEscapeStart = "\\u00";

bool starts_formula(char letter) {
  return std::string_view("=+-@").find(letter) != std::string_view::npos;
}

// Escapes what an apostrophe in front does not protect. A spreadsheet may cut at commas and semicolons too,
// and readers trim the ends of a cell.
std::string escaped(std::string_view text) {
  std::string result;
  bool follows_separator = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const bool is_blank_end = letter == ' ' && (at == 0 || at + 1 == text.size());
    if (is_blank_end || (follows_separator && starts_formula(letter))) {
      result += unicode_escape(letter);
    } else {
      result.append(letter == '\\' ? 2 : 1, letter);
    }
    if (letter != ' ' && letter != '"') follows_separator = letter == ',' || letter == ';';
  }
  return with_controls_replaced(result, unicode_escape);
}

// Right for whatever escaped() gives, and harmless for other text.
std::string unescaped(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    size_t length = text.starts_with("\\\\") ? 2 : 1;
    uint8_t code = text[0];
    if (text.starts_with(kEscapeStart) && text.size() >= kEscapeStart.size() + 2) {
      length = kEscapeStart.size() + 2;
      std::from_chars(text.data() + kEscapeStart.size(), text.data() + length, code, 16);
      if (code >= 0x80) result += '\xC2';
    }
    result += static_cast<char>(code);
    text.remove_prefix(length);
  }
  return result;
}

}  // namespace

std::string cell_from_text(std::string_view text) {
  const std::string body = escaped(text);
  // Text that only looks like a protected cell must be protected too: hence the apostrophes here.
  const size_t first = text.find_first_not_of("' ");
  const bool starts_badly = first != text.npos && (starts_formula(text[first]) || text[first] == '"');
  const bool needs_escapes = body.find(kEscapeStart) != body.npos;
  return starts_badly || needs_escapes ? '\'' + body : std::string(text);
}

std::string text_from_cell(std::string_view cell) {
  if (cell.starts_with('\'')) {
    if (std::string text = unescaped(cell.substr(1)); cell_from_text(text) == cell) return text;
  }
  return std::string(cell);
}

}  // namespace bvpfs
