// Mounting and unmounting need privilege, and parsing assets should have none. So a small process of its own
// keeps the privilege, and does only those two things.
#pragma once

#include "fs/fuse_server.h"

namespace bvpfs {

// Starts a session of its own and closes the standard streams, for which whoever started us may be waiting.
// Only after mounting: an automount point blocks every process group but that of its manager.
void leave_terminal();

class Mounter {
 public:
  // Forks, so it must come before any thread.
  Mounter(const std::string& mountpoint, const KernelMountOptions& options);
  // Unmounts. After a crash the mount stays, dead, so that readers get errors rather than an empty folder.
  ~Mounter();

  // Returns the connection to the kernel.
  File mount();

 private:
  std::string mountpoint_;
  File socket_;
  pid_t process_ = 0;
  bool is_mounted_ = false;
};

}  // namespace bvpfs
