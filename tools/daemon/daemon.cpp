#include "tools/daemon/daemon.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <csignal>

#include "core/base/error.h"
#include "core/base/log.h"
#include "fs/mounter.h"

namespace bvpfs {
namespace {

[[noreturn]] void wait_as_parent(pid_t child, File from_child) {
  uint8_t ready = 0;
  if (from_child.read({&ready, 1}) == 1) _exit(0);
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status))
    log(Severity::error, fmt::format("killed by signal {} while starting", WTERMSIG(status)));
  _exit(WIFEXITED(status) && WEXITSTATUS(status) != 0 ? WEXITSTATUS(status) : 1);
}

bool logs_to_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat status {};
  return stream && fstat(STDERR_FILENO, &status) == 0 &&
         stream == fmt::format("{}:{}", status.st_dev, status.st_ino);
}

}  // namespace

Daemon::Daemon(bool in_background) {
  std::signal(SIGPIPE, SIG_IGN);
  if (!in_background) return;
  unsetenv("NOTIFY_SOCKET");  // it would belong to some service whose script ran us
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail_errno("pipe");
  File from_child(ends[0], "the daemon");
  to_parent_ = File(ends[1], "the command");
  const pid_t child = fork();
  if (child < 0) fail_errno("fork");
  if (child == 0) return;  // still in the terminal's session, so that Ctrl-C ends a slow start
  to_parent_ = File();
  wait_as_parent(child, std::move(from_child));
}

void Daemon::announce_ready() {
  const bool in_background = to_parent_.descriptor() >= 0;
  // Syslog gives the journal severities. It comes only now because the journal cannot tell which unit a
  // datagram belongs to once its sender has exited, as after a failed start.
  if (in_background || logs_to_journal()) log_to_syslog();
  sd_notify(0, "READY=1");
  if (!in_background) return;
  leave_terminal();
  if (write(to_parent_.descriptor(), "", 1) != 1)
    log(Severity::warning, "the command that started this mount has gone");
  to_parent_ = File();
}

void Daemon::announce_stopping() {
  sd_notify(0, "STOPPING=1");
}

}  // namespace bvpfs
