#include "core/error.h"

#include <cerrno>
#include <system_error>

namespace bvpfs {

void fail_errno(std::string_view what) {
  const int number = errno;
  Cause cause = Cause::io;
  if (number == ENOENT || number == ENOTDIR) cause = Cause::not_found;
  if (number == EACCES || number == EPERM) cause = Cause::denied;
  fail(cause, "{}: {}", what, std::generic_category().message(number));
}

}  // namespace bvpfs
