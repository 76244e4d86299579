"""A throwaway copy of this machine, in which root can install and mount without leaving a trace.

It is an overlay of / in its own mount and process namespaces, with its own /dev, /run and /tmp.
"""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

from support.program import BVPFS, ROOT, wait_until

BUILD = BVPFS.resolve().parent
USER = "tester"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# Arguments: an empty folder, then the folders to bring along. Once it has said "ready", it runs the first
# line of its input as process 1.
SETUP = r"""
set -e
mount -t tmpfs scratch "$1"
cd "$1"
shift
mkdir upper work root
mount -t overlay overlay -o lowerdir=/,upperdir=upper,workdir=work root
cd root
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys || mount --bind -o ro /sys sys
for folder in dev run srv mnt; do mount -t tmpfs -o mode=755 tmpfs $folder; done
for folder in tmp var/tmp; do mount -t tmpfs tmpfs $folder; done
cp -a /dev/null /dev/zero /dev/random /dev/urandom /dev/fuse dev
chmod 666 dev/fuse
ln -s /proc/self/fd dev/fd
count=0
for folder; do
  layer=../$((++count))
  mkdir -p ".$folder" $layer/upper $layer/work
  mount -t overlay overlay -o "lowerdir=$folder,upperdir=$layer/upper,workdir=$layer/work" ".$folder"
done
pivot_root . .
umount -l .
cd /
echo ready
read -r command
eval "$command"
"""


class Machine:
    """`machine / "etc/fstab"` is a path by which the test reaches a file inside."""

    def __init__(self, folder, namespaces=(), prefix=()):
        folder.mkdir()
        unshare = ["unshare", "--mount", "--pid", "--ipc", "--uts", "--kill-child", *namespaces]
        self._outer = subprocess.Popen(
            [*prefix, *unshare, "bash", "-c", SETUP, "setup", folder, ROOT, BUILD],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": PATH},
            text=True,
        )
        assert self._outer.stdout.readline() == "ready\n"
        self._pid = Path(f"/proc/{self._outer.pid}/task/{self._outer.pid}/children").read_text().strip()
        self._started = []
        self.run("useradd", "--create-home", USER)

    def __truediv__(self, name):
        return Path(f"/proc/{self._pid}/root") / str(name).lstrip("/")

    def boot(self, command):
        self._outer.stdin.write(command + "\n")
        self._outer.stdin.flush()

    def _command(self, words, user, environment):
        home = "/root" if user == "root" else f"/home/{user}"
        sanitizers = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
        environment = {"PATH": PATH, "HOME": home, **sanitizers, **environment}
        variables = [f"{name}={value}" for name, value in environment.items()]
        become = [] if user == "root" else ["setpriv", "--reuid", user, "--regid", user, "--init-groups"]
        return ["nsenter", "--all", "--target", self._pid, *become, "env", "-i", *variables, *map(str, words)]

    def run(self, *words, user="root", status=0, **environment):
        """Checks the exit status, unless that is None. stdout is bytes; `text` and stderr are text."""
        command = self._command(words, user, environment)
        result = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=60)
        result.text = result.stdout.decode(errors="replace")
        result.stderr = result.stderr.decode(errors="replace")
        assert status in (None, result.returncode), result.stderr + result.text[:2000]
        return result

    def start(self, *words, user="root", **environment):
        command = self._command(words, user, environment)
        self._started.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE))
        return self._started[-1]

    def install(self, prefix="/usr/local"):
        self.run(shutil.which("cmake"), "--install", BUILD, "--prefix", prefix)

    def folder(self, path, user="root"):
        self.run("install", "-d", "-o", user, path)
        return path

    def mounts(self):
        """The lines of the mount table that are ours."""
        return [
            line
            for line in Path(f"/proc/{self._pid}/mounts").read_text().splitlines()
            if " fuse.bvpfs " in line
        ]

    def server(self, mountpoint, user="root"):
        """The process that serves a mount, as it is numbered inside."""
        return json.loads(self.run("cat", f"{mountpoint}/.bvpfs/stats.json", user=user).stdout)["pid"]

    def wait_until_gone(self):
        wait_until(lambda: self.run("pgrep", "^(mount.*)?bvpfs", status=None).returncode == 1)
        assert self.mounts() == []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # The end of process 1 is the end of every process inside.
        os.kill(int(self._pid), signal.SIGKILL)
        for process in [*self._started, self._outer]:
            process.communicate(timeout=30)
