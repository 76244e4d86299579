// The one exception type. Its cause becomes an errno in fs/ and an exit status in tools/main.cpp.
#pragma once

#include <fmt/core.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "core/base/memory_reserve.h"

namespace bvpfs {

enum class Cause {
  usage,        // the command line is wrong
  invalid,      // the data is malformed, damaged, unsupported or past a limit
  not_found,    // a file or URL does not exist
  uncached,     // it may exist, but we are offline and the disk cache lacks it
  denied,       // refused by permissions, by a server or by our own trust rules
  stale,        // the source changed after it was opened
  unavailable,  // a server is down, silent or overloaded, which may pass
  io,           // anything else that the system or the network reports
};

// what() is one line that names the place and the cause, and holds no secrets.
class Error : public std::runtime_error {
 public:
  Error(Cause cause, const std::string& message) : std::runtime_error(message), cause_(cause) {}
  Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

// An invariant of ours is broken, so no later answer could be trusted. Logs that, and aborts.
[[noreturn]] void fail_assertion(const char* condition);
// Checked in every build.
#define BVPFS_ASSERT(condition) ((condition) ? void() : ::bvpfs::fail_assertion(#condition))

std::string message_of(const std::exception_ptr& error);
// Absent if `error` is another kind of exception.
std::optional<Cause> cause_of(const std::exception_ptr& error);

template <class... Args>
[[noreturn]] void fail(Cause cause, fmt::format_string<Args...> message, Args&&... args) {
  throw Error(cause, fmt::format(message, std::forward<Args>(args)...));
}

// Throws "`what`: <text of errno>", with the cause that errno stands for.
[[noreturn]] void fail_errno(std::string_view what);

// Runs `action`, in which allocations may fail, and returns what it throws, or null.
template <class Action>
std::exception_ptr failure_of(Action&& action) try {
  const FallibleAllocations may_fail;
  std::forward<Action>(action)();
  return nullptr;
} catch (...) {
  return std::current_exception();
}

// Runs `action`, and puts "`place`: " in front of any Error that it throws.
template <class Action>
decltype(auto) at_place(std::string_view place, Action&& action) {
  try {
    return std::forward<Action>(action)();
  } catch (const Error& error) {
    fail(error.cause(), "{}: {}", place, error.what());
  }
}

}  // namespace bvpfs
