// Commands and their options, defined once for parsing, --help, the manual page and completion.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/volume/geometry.h"
#include "core/volume/voxel_type.h"

namespace bvpfs {

struct Option {
  std::string_view name;   // without dashes
  std::string_view value;  // "SIZE", "FILE", "DIR", or choices as "a|b|c"; empty for a switch
  std::string_view help;   // one sentence, with the default
  char letter = 0;         // the short form
  bool repeatable = false;
};
using Options = std::vector<Option>;

inline Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline bool takes_path(const Option& option) {
  return option.value.starts_with("FILE") || option.value.starts_with("DIR");
}

std::vector<std::string_view> names_of(const Options& options);

// The values of options. Each throws a usage error that names `option`.
uint64_t parse_integer(std::string_view option, std::string_view text);
double parse_positive(std::string_view option, std::string_view text);
Vec3 parse_extents(std::string_view option, std::string_view text);   // "4x5x6"
Real3 parse_spacing(std::string_view option, std::string_view text);  // "0.5,0.5,2"
VoxelType parse_type(std::string_view option, std::string_view text);

// What the user gave. Where an option is not repeatable, the last one counts.
struct Arguments {
  std::vector<std::string> operands;
  std::vector<std::pair<std::string, std::string>>
      options;  // names and values, in order; a switch's is empty

  bool has(std::string_view name) const { return !all(name).empty(); }
  std::vector<std::string> all(std::string_view name) const;
  std::optional<std::string> text(std::string_view name) const;

  // The option's value, as one of the functions above reads it.
  template <class Value>
  std::optional<Value> value(std::string_view name,
                             Value (*parse)(std::string_view, std::string_view)) const {
    return has(name) ? std::optional(parse(name, *text(name))) : std::nullopt;
  }
  std::optional<uint64_t> integer(std::string_view name) const { return value(name, parse_integer); }
};

struct Example {
  std::string_view purpose;
  std::string_view command_line;
};

struct Command {
  std::string_view name;
  std::string_view operands;  // "SOURCE... MOUNTPOINT"
  size_t min_operands;
  size_t max_operands;
  std::string_view summary;      // one line; empty hides the command
  std::string_view description;  // a paragraph, or empty
  Options options;
  std::vector<Example> examples;
  void (*run)(const Arguments& arguments);  // fails by throwing Error
};
constexpr size_t kAnyNumber = ~size_t{0};

// Throws a usage error, which suggests the nearest name for a mistyped option.
Arguments parse_arguments(const Command& command, const std::vector<std::string>& words);

// " (did you mean 'x'?)" for the one of `names` that `word` nearly is, or "".
std::string suggestion(std::string_view word, const std::vector<std::string_view>& names);

// In the order that help lists them.
const std::vector<Command>& commands();
std::vector<Command> visible_commands();

// Writes all of `text` to standard output, or throws.
void print(std::string_view text);

// One file each.
Command mount_command();
Command unmount_command();
Command info_command();
Command cat_command();
Command pack_command();
Command verify_command();
Command warm_command();
Command stats_command();
Command bench_command();
Command generate_command();

}  // namespace bvpfs
