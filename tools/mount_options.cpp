#include "tools/mount_options.h"

#include <algorithm>
#include <boost/tokenizer.hpp>

#include "core/error.h"
#include "core/text.h"

namespace bvpfs {
namespace {

// A mount is always read-only, with no devices, programs or access times, whatever these ask for.
bool is_for_others(std::string_view name) {
  constexpr std::string_view kNames[] = {
      "defaults",   "ro",       "rw",       "auto",       "noauto",      "user",
      "nouser",     "users",    "owner",    "group",      "nofail",      "-netdev",
      "suid",       "nosuid",   "dev",      "nodev",      "exec",        "noexec",
      "atime",      "noatime",  "relatime", "norelatime", "strictatime", "diratime",
      "nodiratime", "lazytime", "sync",     "async",      "comment",     "default-permissions"};
  return name.empty() || name.starts_with("x-") || std::count(std::begin(kNames), std::end(kNames), name) > 0;
}

std::vector<std::string> items_of(const std::string& list) {
  try {
    const boost::tokenizer<boost::escaped_list_separator<char>> items(list);
    return {items.begin(), items.end()};
  } catch (const boost::escaped_list_error&) {
    fail(Cause::usage, "in -o, a backslash comes only before a comma, a double quote or a backslash");
  }
}

}  // namespace

Arguments with_option_lists_expanded(Arguments arguments, const Options& known) {
  for (const std::string& list : arguments.all("options")) {
    for (const std::string& item : items_of(list)) {
      const size_t equals = item.find('=');
      const std::string_view typed = trimmed(std::string_view(item).substr(0, equals));
      std::string name = lower_case(typed);
      std::replace(name.begin(), name.end(), '_', '-');
      if (is_for_others(name)) continue;

      const auto option =
          std::find_if(known.begin(), known.end(), [&](const Option& each) { return each.name == name; });
      if (option == known.end() || name == "options") {
        if (arguments.has("sloppy")) continue;
        fail(Cause::usage, "there is no mount option '{}'{}", typed, suggestion(name, names_of(known)));
      }
      const bool has_value = equals != std::string::npos;
      if (has_value && option->value.empty())
        fail(Cause::usage, "the mount option '{}' takes no value", typed);
      if (!has_value && !option->value.empty())
        fail(Cause::usage, "the mount option '{0}' needs a value: {0}={1}", typed, option->value);
      arguments.options[name].emplace_back(has_value ? trimmed(std::string_view(item).substr(equals + 1))
                                                     : "");
    }
  }
  return arguments;
}

// mount.bvpfs SOURCE MOUNTPOINT [-sfnv] [-o OPTIONS] [-t TYPE]
std::vector<std::string> from_mount_helper_call(const std::vector<std::string>& words) {
  std::vector<std::string> ours{"mount"};
  for (size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index];
    if (word == "-t") {
      ++index;
    } else if (word.starts_with('-') && word.find_first_not_of("sfnv", 1) == std::string::npos) {
      if (word.find('s') != std::string::npos) ours.emplace_back("--sloppy");
      if (word.find('f') != std::string::npos) ours.emplace_back("--dry-run");
    } else {
      ours.push_back(word);
    }
  }
  return ours;
}

}  // namespace bvpfs
