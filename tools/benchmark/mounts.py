"""Fresh mounts of bvpfs and of its peers, and the link that remote ones read through."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from settings import BenchmarkError, Settings, Word, words

MOUNT_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Mount:
    root: Path
    pid: int
    seconds: float  # that mounting took

    def memory(self, field: str) -> int:
        """VmRSS or VmHWM of the daemon, in bytes."""
        return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0])


@dataclass(frozen=True)
class Link:
    round_trip_ms: int
    megabits: int

    @contextlib.contextmanager
    def serving(self, folder: Path) -> Iterator[str]:
        """The URL of `folder`, on the loopback interface."""
        server = Path(__file__).with_name("link_server.py")
        command = words(
            sys.executable,
            server,
            folder,
            "--port",
            0,
            "--rtt-ms",
            self.round_trip_ms,
            "--mbit",
            self.megabits,
        )
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                yield f"http://127.0.0.1:{int(process.stdout.readline())}/"
            finally:
                process.terminate()


def is_mounted(root: Path) -> bool:
    """Without a request to the filesystem, which would warm it."""
    return f"/{root.name} ".encode() in Path("/proc/self/mounts").read_bytes()


@contextlib.contextmanager
def mounted(*command: Word) -> Iterator[Mount]:
    """Runs a daemon that stays in the foreground and takes its mount point last."""
    root = Path(tempfile.mkdtemp(prefix="bvpfs-benchmark-"))
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(words(*command, root), stdout=log, stderr=log)
        try:
            while not is_mounted(root):
                if process.poll() is not None or time.perf_counter() - start > MOUNT_TIMEOUT_SECONDS:
                    log.seek(0)
                    raise BenchmarkError(f"mounting failed: {log.read().decode(errors='replace').strip()}")
                time.sleep(0.002)
            os.stat(root)  # returns once the daemon answers
            yield Mount(root, process.pid, time.perf_counter() - start)
        finally:
            subprocess.run(["fusermount3", "-uzq", root], check=False)
            process.kill()  # rclone would go on downloading
            process.wait()
            root.rmdir()


@contextlib.contextmanager
def bvpfs(settings: Settings, source: Word, *options: str) -> Iterator[Mount]:
    with tempfile.TemporaryDirectory(dir=settings.work) as cache:
        command = words(settings.bvpfs, "mount", "-f", *settings.mount_options, *options, source)
        with mounted("env", f"XDG_CACHE_HOME={cache}", *command) as mount:
            yield mount


def squashfuse(image: Path) -> contextlib.AbstractContextManager[Mount]:
    return mounted("squashfuse_ll", "-f", image)


@contextlib.contextmanager
def rclone(settings: Settings, url: str) -> Iterator[Mount]:
    with tempfile.TemporaryDirectory(dir=settings.work) as cache:
        options = ["--config", os.devnull, "--read-only", "--vfs-cache-mode", "full", "--cache-dir", cache]
        with mounted("rclone", "mount", *options, "--http-url", url, ":http:") as mount:
            yield mount
