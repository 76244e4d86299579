// The one part of bvpfs that speaks FUSE.
#pragma once

#include <sys/types.h>

#include "core/base/file.h"
#include "core/base/trace.h"
#include "fs/stats_report.h"
#include "fs/tree.h"

namespace bvpfs {

struct KernelMountOptions {
  std::string source_name;  // what the mount table shows
  bool allow_other = false;
};

// A read-only FUSE mount with nothing serving it yet. Unmounts on destruction, lazily if it is in use.
// libfuse explains a failure on standard error.
class KernelMount {
 public:
  KernelMount(const std::string& mountpoint, const KernelMountOptions& options);
  ~KernelMount();

  int descriptor() const;

 private:
  struct Session;
  std::unique_ptr<Session> session_;
};

struct ServeOptions {
  uid_t uid = 0;
  gid_t gid = 0;
  mode_t umask = 022;
  bool is_direct = false;  // no page cache, as if every program used O_DIRECT
  bool is_remote = false;
  bool opens_partial = false;  // opens a volume whatever the disk cache lacks of it
  bool waits_out_outages = true;
  TraceWriter* trace = nullptr;
  std::function<void()> on_ready;     // once files can be read
  std::function<void()> on_stopping;  // must make reads that wait for the network fail
};

// Answers the kernel on `connection`, the descriptor of a KernelMount, until it is unmounted or the process
// gets SIGINT, SIGTERM or SIGHUP. Every request has been answered when it returns.
void serve(File connection, ListingPtr root, Reader& reader, MemoryPool& memory, StatsReport& report,
           const ServeOptions& options);

}  // namespace bvpfs
