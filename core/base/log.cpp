#include "core/base/log.h"

#include <syslog.h>

#include <atomic>
#include <cstdio>

#include "core/base/text.h"

namespace bvpfs {
namespace {
std::atomic<bool> uses_syslog = false;
}

void log(Severity severity, std::string_view message) {
  const std::string line = on_one_line(message);
  if (!uses_syslog) {
    std::fprintf(stderr, "bvpfs: %s\n", line.c_str());
    return;
  }
  constexpr int kPriorities[] = {LOG_ERR, LOG_WARNING, LOG_NOTICE};
  syslog(kPriorities[static_cast<int>(severity)], "%s", line.c_str());
}

void log_to_syslog() {
  openlog("bvpfs", LOG_PID | LOG_NDELAY, LOG_DAEMON);
  uses_syslog = true;
}

}  // namespace bvpfs
