// Any text as a cell of a tab-separated table that a spreadsheet or a terminal may show. docs/views.md has
// the rules.
#pragma once

#include <string>
#include <string_view>

namespace bvpfs {

// Most text is its own cell. The rest is protected by an apostrophe in front and backslash escapes.
std::string cell_from_text(std::string_view text);

// The inverse, for UTF-8 text. A cell that cell_from_text() would not have written stays as it is.
std::string text_from_cell(std::string_view cell);

}  // namespace bvpfs
