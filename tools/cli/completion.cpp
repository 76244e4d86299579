#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "core/base/text.h"
#include "tools/cli/help.h"

namespace bvpfs {
namespace {

// The shell splits words at '=' and ':' too, so the line is split again here. $2 is the part that a
// completion replaces.
constexpr std::string_view kBashScript = R"(# bash completion for bvpfs
_bvpfs() {{
  local words line=${{COMP_LINE:0:COMP_POINT}} offers='' files=''
  # shellcheck disable=SC2162  # a backslash keeps a space in its word
  read -a words <<<"${{line}}x"
  local typed=${{words[-1]%x}} option=${{words[-2]}}
  [[ $typed == --*=* ]] && option=${{typed%%=*}} typed=${{typed#*=}}
  if ((${{#words[@]}} == 2)) || [[ ${{words[1]}} == help ]]; then
    offers='{}'
    [[ $typed == -* ]] && offers='--help --version'
  else
    case "${{words[1]}} $option" in
{}    esac
  fi
  COMPREPLY=()
  [[ $files ]] && compopt -o "$files"
  local item=${{typed##*,}} offer
  for offer in $offers; do
    [[ $offer == "$item"* ]] && COMPREPLY+=("${{2%"$item"}}$offer")
  done
  [[ ${{COMPREPLY[0]}} == *= ]] && compopt -o nospace
  return 0
}}
complete -F _bvpfs bvpfs
)";

constexpr std::string_view kZshScript = R"(#compdef bvpfs
local -a names=(
{}  )
if ((CURRENT == 2)) || [[ $words[2] == help ]]; then
  if [[ $PREFIX == -* ]]; then compadd -- --help --version; else _describe command names; fi
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)";

bool is_list_of_options(const Option& option) {
  return option.value == "OPTION,...";
}

// The words that can be the value: of "N|auto" only "auto", and for -o the other options.
std::vector<std::string> choices_for(const Option& option, const Command& command) {
  std::vector<std::string> words;
  if (is_list_of_options(option)) {
    for (const Option& other : command.options) {
      if (!is_list_of_options(other))
        words.push_back(fmt::format("{}{}", other.name, other.value.empty() ? "" : "="));
    }
  }
  for (const std::string_view word : split(option.value, "|")) {
    if (!word.empty() && word == lower_case(word)) words.emplace_back(word);
  }
  return words;
}

bool takes_only_folders(const Command& command) {
  return command.operands == "MOUNTPOINT";
}

std::string bash_cases(const Command& command) {
  std::string cases;
  std::string names = "--help";
  for (const Option& option : command.options) {
    names += fmt::format(" --{}", option.name);
    if (option.value.empty()) continue;
    cases += fmt::format("      '{} --{}'", command.name, option.name);
    if (option.letter) cases += fmt::format(" | '{} -{}'", command.name, option.letter);
    cases += takes_path(option)
                 ? fmt::format(") files={} ;;\n", option.value.starts_with("DIR") ? "dirnames" : "default")
                 : fmt::format(") offers='{}' ;;\n", fmt::join(choices_for(option, command), " "));
  }
  return cases + fmt::format("      '{} '*) if [[ $typed == -* ]]; then offers='{}'; else files={}; fi ;;\n",
                             command.name, names, takes_only_folders(command) ? "dirnames" : "default");
}

std::string single_quoted(const std::string& text) {
  return "'" + boost::replace_all_copy(text, "'", "'\\''") + "'";
}

std::string zsh_text(std::string_view text) {
  std::string result(text);
  for (const std::string special : {"\\", "[", "]", ":", "$", "`"})
    boost::replace_all(result, special, "\\" + special);
  return result;
}

std::string zsh_action(const Option& option, const Command& command) {
  if (takes_path(option)) return option.value.starts_with("DIR") ? "_files -/" : "_files";
  std::vector<std::string> words = choices_for(option, command);
  if (!is_list_of_options(option)) return words.empty() ? " " : fmt::format("({})", fmt::join(words, " "));
  for (std::string& word : words) boost::replace_last(word, "=", ":value:");
  // The leading space keeps _arguments from adding options of its own.
  return fmt::format(" _values -s , option {}", fmt::join(words, " "));
}

std::string zsh_case(const Command& command) {
  std::string text = fmt::format("  {}) _arguments -s -S '--help[Show the options.]'", command.name);
  for (const Option& option : command.options) {
    const bool has_value = !option.value.empty();
    std::string meaning = fmt::format("[{}]", zsh_text(option.help));
    if (has_value)
      meaning += fmt::format(":{}:{}", zsh_text(option.value), zsh_text(zsh_action(option, command)));
    const auto add = [&](const std::string& form) {
      text += " \\\n    " + single_quoted((option.repeatable ? "*" : "") + form + meaning);
    };
    add(fmt::format("--{}{}", option.name, has_value ? "=" : ""));
    if (option.letter) add(fmt::format("-{}{}", option.letter, has_value ? "+" : ""));
  }
  return text + fmt::format(" \\\n    '*:{}:_files{}' ;;\n", zsh_text(command.operands),
                            takes_only_folders(command) ? " -/" : "");
}

}  // namespace

std::string bash_completion() {
  std::vector<std::string_view> names;
  std::string cases;
  for (const Command& command : visible_commands()) {
    names.push_back(command.name);
    cases += bash_cases(command);
  }
  return fmt::format(kBashScript, fmt::join(names, " "), cases);
}

std::string zsh_completion() {
  std::string names;
  std::string cases;
  for (const Command& command : visible_commands()) {
    names += "  " + single_quoted(fmt::format("{}:{}", command.name, command.summary)) + "\n";
    cases += zsh_case(command);
  }
  return fmt::format(kZshScript, names, cases);
}

}  // namespace bvpfs
