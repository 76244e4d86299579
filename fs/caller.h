// The thread behind a request, as /proc shows it.
#pragma once

#include <sys/types.h>

#include <vector>

namespace bvpfs {

struct Caller {
  uid_t uid = 0;
  gid_t gid = 0;
  pid_t thread = 0;  // 0 if it is outside our namespace

  enum class Fate {
    hidden,       // /proc does not show it to us
    goes_on,      // whatever signals it has are not meant to end it
    told_to_end,  // by a signal that it handles, as Python does Ctrl-C
    ending,       // killed, or gone already
  };

  Fate fate() const;
  // With its own group. Only that one if /proc does not tell.
  std::vector<gid_t> groups() const;
};

}  // namespace bvpfs
