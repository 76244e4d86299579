#include "core/base/error.h"

#include <cerrno>
#include <system_error>

#include "core/base/log.h"

namespace bvpfs {

void fail_assertion(const char* condition) {
  log(Severity::error, fmt::format("a bug: this does not hold: {}", condition));
  std::abort();
}

std::string message_of(const std::exception_ptr& error) try {
  std::rethrow_exception(error);
} catch (const std::exception& failure) {
  return failure.what();
}

std::optional<Cause> cause_of(const std::exception_ptr& error) try {
  std::rethrow_exception(error);
} catch (const Error& known) {
  return known.cause();
} catch (...) {
  return std::nullopt;
}

void fail_errno(std::string_view what) {
  const int number = errno;
  Cause cause = Cause::io;
  if (number == ENOENT || number == ENOTDIR) cause = Cause::not_found;
  if (number == EACCES || number == EPERM) cause = Cause::denied;
  fail(cause, "{}: {}", what, std::generic_category().message(number));
}

}  // namespace bvpfs
