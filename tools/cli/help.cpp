#include "tools/cli/help.h"

#include <fmt/core.h>

#include "core/base/text.h"

namespace bvpfs {
namespace {

constexpr size_t kWidth = 100;
constexpr size_t kOptionColumn = 28;

// Continues a line that has reached column `indent`.
std::string wrapped(std::string_view text, size_t indent) {
  std::string result;
  size_t column = indent;
  for (const std::string_view word : split(text, " ")) {
    if (column > indent) {
      const bool fits = column + 1 + word.size() <= kWidth;
      result += fits ? " " : "\n" + std::string(indent, ' ');
      column = fits ? column + 1 : indent;
    }
    result += word;
    column += word.size();
  }
  return result + "\n";
}

std::string example_text(const Example& example) {
  return fmt::format("  # {}\n  {}\n", example.purpose, example.command_line);
}

}  // namespace

std::string program_help() {
  std::string text = fmt::format("Usage: bvpfs COMMAND [ARGUMENT]...\n{}\n\nCommands:\n", kPurpose);
  std::string examples;
  for (const Command& command : visible_commands()) {
    text += fmt::format("  {:<9}{}", command.name, wrapped(command.summary, 11));
    if (!command.examples.empty()) examples += example_text(command.examples[0]);
  }
  return text + "\nExamples:\n" + examples + "\n" + wrapped(kConventions, 0);
}

std::string command_help(const Command& command) {
  std::string text = fmt::format("Usage: bvpfs {} {} [OPTION]...\n{}", command.name, command.operands,
                                 wrapped(command.summary, 0));
  if (!command.description.empty()) text += "\n" + wrapped(command.description, 0);
  if (!command.options.empty()) text += "\nOptions:\n";
  for (const Option& option : command.options) {
    std::string usage = fmt::format("  {}--{} {}", option.letter ? fmt::format("-{}, ", option.letter) : "",
                                    option.name, option.value);
    usage += usage.size() < kOptionColumn ? std::string(kOptionColumn - usage.size(), ' ')
                                          : "\n" + std::string(kOptionColumn, ' ');
    text += usage + wrapped(option.help, kOptionColumn);
  }
  if (!command.examples.empty()) text += "\nExamples:\n";
  for (const Example& example : command.examples) text += example_text(example);
  return text;
}

}  // namespace bvpfs
