#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "backends/url.h"
#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "tools/cli/help.h"
#include "tools/cli/mount_forms.h"

namespace bvpfs {
namespace {

// A URL may stand anywhere in a word, as in NAME=URL or a list of options, and a proxy's may lack its scheme.
std::string censored(std::string word, bool is_proxy) {
  for (size_t at = word.rfind("://"); at != word.npos && at > 0; at = word.rfind("://", at - 1))
    word = word.substr(0, at) + without_secrets(word.substr(at));
  const size_t proxy = is_proxy ? 0 : word.find("proxy=");
  const size_t login_end = word.rfind('@');
  if (proxy != word.npos && login_end != word.npos && login_end > proxy) word.resize(proxy);
  return word;
}

// Copies the arguments, and wipes the secrets from the originals, which `ps` shows to everyone.
std::vector<std::string> take_arguments(int count, char** values) {
  std::vector<std::string> words(values, values + count);
  for (int index = 1; index < count; ++index) {
    const std::string shown = censored(words[index], words[index - 1] == "--proxy");
    std::strncpy(values[index], shown.c_str(), words[index].size());
  }
  return words;
}

void run(std::vector<std::string> words) {
  const std::string program = words[0].substr(words[0].rfind('/') + 1);
  words.erase(words.begin());
  if (program.starts_with("mount.")) words = from_mount_helper_call(words);

  if (words.empty()) fail(Cause::usage, "no command was given");
  if (words[0] == "--version" || words[0] == "-V") return print("bvpfs " BVPFS_VERSION "\n");
  const auto is_help = [](const std::string& word) { return word == "--help" || word == "-h"; };
  if (words[0] == "help" || is_help(words[0])) {
    if (words.size() == 1) return print(program_help());
    words = {words[1], "--help"};
  }

  std::vector<std::string_view> names;
  for (const Command& command : commands()) {
    if (!command.summary.empty()) names.push_back(command.name);
    if (command.name != words[0]) continue;
    if (std::any_of(words.begin(), std::find(words.begin(), words.end(), "--"), is_help))
      return print(command_help(command));
    return command.run(parse_arguments(command, {words.begin() + 1, words.end()}));
  }
  const bool is_source = words[0].find_first_of("./") != std::string::npos;  // as sshfs would take it
  fail(Cause::usage, "there is no command '{}'{}", without_secrets(words[0]),
       is_source ? " (did you mean 'bvpfs mount SOURCE MOUNTPOINT'?)" : suggestion(words[0], names));
}

}  // namespace

void print(std::string_view text) {
  standard_output().write(bytes_of(text));
}

}  // namespace bvpfs

// The one place where errors become an exit status.
int main(int argc, char** argv) {
  using namespace bvpfs;
  try {
    run(take_arguments(argc, argv));
    return 0;
  } catch (const Error& error) {
    const bool is_usage = error.cause() == Cause::usage;
    log(Severity::error, std::string(error.what()) + (is_usage ? "; see --help" : ""));
    return is_usage ? 2 : 1;
  } catch (const std::bad_alloc&) {
    log(Severity::error, "out of memory");
  } catch (const std::exception& error) {
    log(Severity::error, error.what());
  }
  return 1;
}
