#include "tools/cli/command.h"

#include <algorithm>
#include <boost/program_options/errors.hpp>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <cmath>
#include <numeric>

#include "core/base/error.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

namespace po = boost::program_options;

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at <= b.size(); ++at) {
      diagonal =
          std::exchange(row[at], std::min({row[at] + 1, row[at - 1] + 1, diagonal + (letter != b[at - 1])}));
    }
  }
  return row.back();
}

std::vector<po::option> parse_words(const Command& command, const std::vector<std::string>& words) {
  po::options_description description;
  for (const Option& option : command.options) {
    const std::string names =
        option.letter ? fmt::format("{},{}", option.name, option.letter) : std::string(option.name);
    description.add_options()(names.c_str(), new po::untyped_value(option.value.empty()));
  }
  try {
    const int style = po::command_line_style::unix_style ^ po::command_line_style::allow_guessing;
    return po::command_line_parser(words).options(description).style(style).run().options;
  } catch (const po::unknown_option& error) {
    const std::string name(split(error.get_option_name(), "=")[0]);
    fail(Cause::usage, "{} has no option {}{}", command.name, name,
         suggestion(name.substr(std::min(name.find_first_not_of('-'), name.size())),
                    names_of(command.options)));
  } catch (const po::error& error) {
    fail(Cause::usage, "{}", error.what());
  }
}

template <class Number>
std::array<Number, 3> parse_three(std::string_view option, std::string_view text, std::string_view example) {
  const auto numbers = to_triple<Number>(text, "xX,");
  if (!numbers || !std::ranges::all_of(*numbers, [](Number each) { return each > 0 && std::isfinite(each); }))
    fail(Cause::usage, "--{}: '{}' is not three positive numbers such as {}", option, text, example);
  return *numbers;
}

}  // namespace

uint64_t parse_integer(std::string_view option, std::string_view text) {
  const std::optional<uint64_t> number = to_number<uint64_t>(trimmed(text));
  if (!number) fail(Cause::usage, "--{} takes a whole number, not '{}'", option, text);
  return *number;
}

double parse_positive(std::string_view option, std::string_view text) {
  const double number = to_number<double>(trimmed(text)).value_or(0);
  if (!std::isfinite(number) || number <= 0)
    fail(Cause::usage, "--{} takes a positive number, not '{}'", option, text);
  return number;
}

Vec3 parse_extents(std::string_view option, std::string_view text) {
  return parse_three<uint64_t>(option, text, "256x256x64");
}

Real3 parse_spacing(std::string_view option, std::string_view text) {
  return parse_three<double>(option, text, "0.5,0.5,2");
}

VoxelType parse_type(std::string_view option, std::string_view text) {
  const std::optional<VoxelType> type = parse_voxel_type(text);
  if (!type)
    fail(Cause::usage, "--{}: '{}' is not a type such as uint8, int16, float32 or uint8x3", option, text);
  return *type;
}

std::vector<std::string> Arguments::all(std::string_view name) const {
  std::vector<std::string> values;
  for (const auto& [given, text] : options) {
    if (given == name) values.push_back(text);
  }
  return values;
}

std::optional<std::string> Arguments::text(std::string_view name) const {
  return has(name) ? std::optional(all(name).back()) : std::nullopt;
}

std::vector<std::string_view> names_of(const Options& options) {
  std::vector<std::string_view> names;
  for (const Option& option : options) names.push_back(option.name);
  return names;
}

std::string suggestion(std::string_view word, const std::vector<std::string_view>& names) {
  const std::string lower = lower_case(word);
  std::string_view nearest;
  size_t least = 2 + lower.size() / 5;
  for (const std::string_view name : names) {
    const size_t distance = lower.size() > 2 && name.starts_with(lower) ? 1 : edit_distance(lower, name);
    if (distance >= least + nearest.empty() || distance >= name.size()) continue;
    least = distance;
    nearest = name;
  }
  return nearest.empty() ? "" : fmt::format(" (did you mean '{}'?)", nearest);
}

std::vector<Command> visible_commands() {
  std::vector<Command> visible = commands();
  std::erase_if(visible, [](const Command& command) { return command.summary.empty(); });
  return visible;
}

Arguments parse_arguments(const Command& command, const std::vector<std::string>& words) {
  Arguments arguments;
  for (const po::option& word : parse_words(command, words)) {
    if (word.position_key >= 0) {
      arguments.operands.push_back(word.value[0]);
    } else {
      arguments.options.emplace_back(word.string_key, word.value.empty() ? "" : word.value[0]);
    }
  }
  const size_t count = arguments.operands.size();
  if (count < command.min_operands || count > command.max_operands) {
    fail(Cause::usage, "{} takes {}, but was given {} argument{}", command.name, command.operands, count,
         count == 1 ? "" : "s");
  }
  return arguments;
}

}  // namespace bvpfs
