#include "fs/caller.h"

#include <csignal>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

constexpr uint64_t mask_of(std::initializer_list<int> signals) {
  uint64_t mask = 0;
  for (const int number : signals) mask |= uint64_t{1} << (number - 1);
  return mask;
}

constexpr uint64_t kAskToEnd = mask_of({SIGINT, SIGTERM, SIGHUP});
// The kernel turns any other signal that is fatal into SIGKILL as it is sent.
constexpr uint64_t kFatalUnlessHandled =
    mask_of({SIGKILL, SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS});

// Empty if it cannot be read.
std::string status_of(pid_t thread) try {
  return thread > 0 ? read_file(fmt::format("/proc/{}/status", thread), kMiB) : "";
} catch (const Error&) {
  return "";
}

// The one line that a process can choose, its name, comes first and has its line breaks escaped.
std::string_view field(std::string_view status, std::string_view name) {
  const size_t line = status.find(fmt::format("\n{}:", name));
  if (line == status.npos) return {};
  status.remove_prefix(line + name.size() + 2);
  return trimmed(status.substr(0, status.find('\n')));
}

uint64_t signals_in(std::string_view status, std::string_view name) {
  const std::string_view digits = field(status, name);
  uint64_t mask = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), mask, 16);
  return mask;
}

}  // namespace

Caller::Fate Caller::fate() const {
  const std::string status = status_of(thread);
  if (status.empty())
    return thread > 0 && kill(thread, 0) != 0 && errno == ESRCH ? Fate::ending : Fate::hidden;
  const uint64_t pending = (signals_in(status, "SigPnd") | signals_in(status, "ShdPnd")) &
                           ~signals_in(status, "SigBlk") & ~signals_in(status, "SigIgn");
  const uint64_t unhandled = pending & ~signals_in(status, "SigCgt");
  if ((unhandled & (kAskToEnd | kFatalUnlessHandled)) || field(status, "State").starts_with('Z'))
    return Fate::ending;
  return pending & kAskToEnd ? Fate::told_to_end : Fate::goes_on;
}

std::vector<gid_t> Caller::groups() const {
  std::vector<gid_t> all{gid};
  const std::string status = status_of(thread);
  for (const std::string_view word : split(field(status, "Groups"), " ")) {
    if (const std::optional<gid_t> group = to_number<gid_t>(word)) all.push_back(*group);
  }
  return all;
}

}  // namespace bvpfs
