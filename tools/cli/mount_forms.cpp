#include "tools/cli/mount_forms.h"

#include <algorithm>
#include <boost/tokenizer.hpp>
#include <filesystem>

#include "backends/url.h"
#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/ini.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

// A mount is always read-only, with no devices, setuid programs or access times, whatever these ask for.
bool is_for_others(std::string_view name, bool has_value) {
  static const std::vector<std::string_view> switches = split(
      "defaults ro rw auto noauto nouser users owner group nofail netdev suid nosuid dev nodev exec noexec "
      "atime noatime relatime norelatime strictatime nostrictatime diratime nodiratime lazytime nolazytime "
      "sync async dirsync iversion noiversion nomand silent loud default-permissions",
      " ");
  if (name.starts_with("x-") || name == "user" || name == "comment") return true;
  return !has_value && (name.empty() || std::count(switches.begin(), switches.end(), name) > 0);
}

std::vector<std::string> items_of(const std::string& list) {
  try {
    const boost::tokenizer<boost::escaped_list_separator<char>> items(list);
    return {items.begin(), items.end()};
  } catch (const boost::escaped_list_error&) {
    fail(Cause::usage, "in -o, a backslash comes only before a comma, a double quote or a backslash");
  }
}

std::string canonical_name(std::string_view typed) {
  std::string name = lower_case(typed.substr(std::min(typed.find_first_not_of("-_"), typed.size())));
  std::replace(name.begin(), name.end(), '_', '-');
  return name;
}

bool is_on(std::string_view name, std::string_view value) {
  const std::string word = lower_case(value);
  if (word == "yes" || word == "true" || word == "on" || word == "1") return true;
  if (word == "no" || word == "false" || word == "off" || word == "0") return false;
  fail(Cause::usage, "the mount option '{}' takes no value, or yes or no", name);
}

class Expansion {
 public:
  Expansion(const Arguments& typed, const Options& known) : known_(known), is_sloppy_(typed.has("sloppy")) {
    result.operands = typed.operands;
    for (const auto& [name, value] : typed.options) set(name, value);
  }

  Arguments result;

 private:
  // An empty value is none.
  void set(std::string_view typed, std::string value) {
    const std::string name = canonical_name(typed);
    const auto option =
        std::find_if(known_.begin(), known_.end(), [&](const Option& each) { return each.name == name; });
    if (option == known_.end()) {
      if (is_sloppy_) return;
      std::vector<std::string_view> names = names_of(known_);
      if (!config_folder_.empty()) names.insert(names.end(), {"source", "mountpoint"});
      fail(Cause::usage, "there is no mount option '{}'{}", without_secrets(std::string(typed)),
           suggestion(name, names));
    }
    if (option->value.empty()) {
      std::erase_if(result.options, [&](const auto& earlier) { return earlier.first == name; });
      if (value.empty() || is_on(typed, value)) result.options.emplace_back(name, "");
      return;
    }
    if (name == "options") return set_each(value);
    if (value.empty())
      fail(Cause::usage, "the mount option '{0}' needs a value: {0}={1}", typed, option->value);
    if (takes_path(*option) && lower_case(value) != "off") value = path_in(config_folder_, value);
    name == "config" ? read_config(value) : result.options.push_back({name, value});
  }

  void set_each(const std::string& list) {
    for (const std::string_view item : items_of(list)) {
      const std::string_view name = item.substr(0, item.find('='));
      const std::string value(trimmed(item.substr(std::min(name.size() + 1, item.size()))));
      if (!is_for_others(canonical_name(trimmed(name)), !value.empty())) set(trimmed(name), value);
    }
  }

  void read_config(const std::string& path) {
    if (!config_folder_.empty()) fail(Cause::usage, "one config file cannot name another");
    config_folder_ = std::filesystem::absolute(path).parent_path();
    try {
      const std::string text = read_file(path, kMiB);
      for (const IniLine& line : at_place(path, [&] { return parse_ini(text, Comments::also_trailing); }))
        at_place(fmt::format("{}: line {}", path, line.number), [&] { read_setting(line); });
      at_place(path, [&] { take_operands(); });
    } catch (const Error& error) {
      fail(Cause::usage, "{}", error.what());  // by its exit status, systemd knows not to try again
    }
    config_folder_.clear();
  }

  void read_setting(const IniLine& line) {
    if (line.kind == IniLine::Kind::heading) {
      if (!line.text.ends_with(']')) fail(Cause::usage, "a heading is a name in brackets, alone on its line");
      return;
    }
    const std::string value(unquoted(line.value));
    const std::string known_as = canonical_name(line.name);
    if (known_as != "source" && known_as != "mountpoint") return set(line.name, value);
    if (value.empty()) fail(Cause::usage, "{} has no value", line.name);
    (known_as == "source" ? sources_ : mountpoints_).push_back(path_in(config_folder_, value));
  }

  void take_operands() {
    const bool has_operands = !result.operands.empty();
    if (has_operands && sources_.empty() && mountpoints_.empty()) return;
    if (has_operands)
      fail(Cause::usage, "give the sources and the mountpoint here or as arguments, not both");
    if (sources_.empty()) fail(Cause::usage, "add a line 'source = PATH or URL'");
    if (mountpoints_.size() != 1) fail(Cause::usage, "it needs exactly one line 'mountpoint = FOLDER'");
    result.operands = std::exchange(sources_, {});
    result.operands.push_back(std::exchange(mountpoints_, {})[0]);
  }

  const Options& known_;
  const bool is_sloppy_;
  // While a config file is being read:
  std::string config_folder_;
  std::vector<std::string> sources_;
  std::vector<std::string> mountpoints_;
};

}  // namespace

Arguments expanded(const Arguments& typed, const Options& known) {
  return Expansion(typed, known).result;
}

std::string path_in(const std::string& folder, std::string_view typed) {
  const char* home = std::getenv("HOME");
  if (home && (typed == "~" || typed.starts_with("~/"))) return home + std::string(typed.substr(1));
  const bool stands_alone = folder.empty() || typed.starts_with('/') || typed.find("://") != typed.npos;
  return (stands_alone ? "" : folder + "/") + std::string(typed);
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
