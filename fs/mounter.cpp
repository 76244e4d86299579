#include "fs/mounter.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "core/base/error.h"

namespace bvpfs {
namespace {

// One byte with room for one descriptor.
struct Envelope {
  Envelope() { message = {nullptr, 0, &payload, 1, control, sizeof control, 0}; }

  char byte = 0;
  iovec payload{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))]{};
  msghdr message{};
};

void send_order(int socket) {
  send(socket, "", 1, MSG_NOSIGNAL);
}

// False if the server has gone.
bool await_order(int socket) {
  char order = 0;
  return recv(socket, &order, 1, 0) == 1;
}

// It asks no FUSE server, so it works while none is answering.
dev_t device_at(const std::string& path) {
  struct statx status {};
  statx(AT_FDCWD, path.c_str(), AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT, 0, &status);
  return makedev(status.stx_dev_major, status.stx_dev_minor);
}

// The first order is to mount, and the second to unmount.
[[noreturn]] void obey(int socket, const std::string& mountpoint, const KernelMountOptions& options) {
  prctl(PR_SET_NAME, "bvpfs-mounter");
  // A signal to the whole group is the server's to act on.
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) std::signal(number, SIG_IGN);
  try {
    if (chdir("/") != 0 || !await_order(socket)) _exit(0);
    const KernelMount mount(mountpoint, options);
    Envelope envelope;
    cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
    header->cmsg_len = CMSG_LEN(sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    store(CMSG_DATA(header), mount.descriptor());
    const dev_t ours = device_at(mountpoint);
    leave_terminal();
    if (sendmsg(socket, &envelope.message, MSG_NOSIGNAL) == 1 && !await_order(socket)) _exit(0);
    // After a lazy unmount, what is there now may be someone else's.
    if (device_at(mountpoint) != ours) _exit(0);
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace

void leave_terminal() {
  setsid();
  const int null = open("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null, stream);
  if (null > STDERR_FILENO) close(null);
}

Mounter::Mounter(const std::string& mountpoint, const KernelMountOptions& options) : mountpoint_(mountpoint) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) fail_errno("socketpair");
  socket_ = File(ends[0], "the mounter");
  const File other_end(ends[1], "the server");
  process_ = fork();
  if (process_ < 0) fail_errno("fork");
  if (process_ > 0) return;
  socket_ = File();
  obey(other_end.descriptor(), mountpoint, options);
}

Mounter::~Mounter() {
  if (is_mounted_) send_order(socket_.descriptor());
  socket_ = File();
  waitpid(process_, nullptr, 0);
}

File Mounter::mount() {
  send_order(socket_.descriptor());
  Envelope envelope;
  is_mounted_ = recvmsg(socket_.descriptor(), &envelope.message, MSG_CMSG_CLOEXEC) == 1;
  const cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  if (!is_mounted_ || !header) {
    fail(Cause::denied, "could not mount on {}; a container needs --device /dev/fuse and --cap-add SYS_ADMIN",
         mountpoint_);
  }
  return {load<int>(CMSG_DATA(header)), "/dev/fuse"};
}

}  // namespace bvpfs
