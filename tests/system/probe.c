// Preloaded into the server by test_privileges.py. In place of announcing readiness, the serving thread tries
// things that its user is allowed to do, and prints those that succeed.
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void report(const char* action, int result) {
  if (result >= 0) dprintf(STDOUT_FILENO, "%s\n", action);
}

int sd_notify(int unset_environment, const char* state) {
  (void)unset_environment;
  if (state[0] != 'R') return 0;
  report("read", open("/srv/home/own", O_RDONLY));
  report("create in cache", creat("/srv/home/new/cache/file", 0600));
  report("create in TMPDIR", creat("/srv/home/tmp/file", 0600));
  report("write to /dev/null", open("/dev/null", O_WRONLY));

  report("create elsewhere", creat("/srv/home/file", 0600));
  report("create in /tmp", creat("/tmp/file", 0600));
  report("make a folder", mkdir("/srv/home/folder", 0700));
  report("make a link", symlink("own", "/srv/home/tmp/link"));
  report("write", open("/srv/home/own", O_WRONLY));
  report("truncate", truncate("/srv/home/own", 0));
  report("delete", unlink("/srv/home/own"));
  report("signal", kill(getppid(), 0));
  char* words[] = {"true", NULL};
  report("execute", -posix_spawn(NULL, "/bin/true", NULL, NULL, words, words + 1));
  return 0;
}
