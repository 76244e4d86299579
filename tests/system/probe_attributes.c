// probe.c, and then the ways to change a file without opening it for writing.
#include <errno.h>
#include <sys/xattr.h>

#define sd_notify probe_access
#include "probe.c"
#undef sd_notify

int sd_notify(int unset_environment, const char* state) {
  if (state[0] != 'R') return 0;
  probe_access(unset_environment, state);
  const char* own = "/srv/home/own";
  report("truncate at open", open(own, O_RDONLY | O_TRUNC));
  report("chmod", chmod(own, 0600));
  report("chown", chown(own, geteuid(), getegid()));
  report("set times", utimensat(AT_FDCWD, own, NULL, 0));
  // Before Linux 6.6, tmpfs has no attributes for users. It says so only after Landlock has had its turn.
  report("set an attribute", setxattr(own, "user.probe", "1", 1, 0) == 0 || errno == ENOTSUP ? 0 : -1);
  return 0;
}
