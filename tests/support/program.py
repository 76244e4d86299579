"""Running bvpfs."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BVPFS = Path(os.environ.get("BVPFS", ROOT / "build/bvpfs"))
SHARED = ROOT.parent / "shared"


def need(condition, message):
    """Skips the test if something that it needs is missing, except in CI, where that is a failure."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(message)


def run(*arguments, status=0, **keywords):
    """Runs bvpfs and checks its exit status. stdout is bytes, stderr text."""
    keywords.setdefault("timeout", 120)
    result = subprocess.run([BVPFS, *map(str, arguments)], capture_output=True, check=False, **keywords)
    result.stderr = result.stderr.decode(errors="replace")
    assert result.returncode == status, result.stderr
    return result


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


class Mount:
    """A mount in the foreground. `mount / "ct/level0"` is a path in it. Leaving checks for a clean exit."""

    def __init__(self, path, *arguments, **keywords):
        self.path = path
        path.mkdir(exist_ok=True)
        self._log = path.with_suffix(".log")
        with self._log.open("wb") as log:
            command = [BVPFS, "mount", "-f", *map(str, arguments), path]
            self.process = subprocess.Popen(command, stderr=log, **keywords)
        try:
            wait_until(lambda: self.process.poll() is not None or os.path.ismount(path))
        except BaseException:
            self.process.terminate()  # or it would mount later, and stay
            raise
        assert self.process.poll() is None, self.log()

    def __truediv__(self, name):
        return self.path / name

    def log(self):
        return self._log.read_text(errors="replace")

    def stats(self):
        return json.loads((self / ".bvpfs/stats.json").read_text())

    def unmount(self):
        was_running = self.process.poll() is None
        self.process.terminate()
        if self.process.wait(30) != 0:
            subprocess.run(["fusermount3", "-uzq", self.path], check=False)
            assert not was_running and self.process.returncode == -9, self.log()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.unmount()
