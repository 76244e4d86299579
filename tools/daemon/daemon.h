// Going into the background, and telling whoever started us when we are ready.
#pragma once

#include "core/base/file.h"

namespace bvpfs {

class Daemon {
 public:
  // For the background this forks, so it must come before any thread, and returns only in the child. The
  // parent exits when the child is ready, or with the child's status if that exits first.
  explicit Daemon(bool in_background);

  // Tells the parent, or systemd. In the background or as a unit, messages go to syslog from here on.
  void announce_ready();
  void announce_stopping();

 private:
  File to_parent_;
};

}  // namespace bvpfs
