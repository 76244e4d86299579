"""Fixtures for the tests that run the built program. BVPFS names it; build/bvpfs is the default."""

import contextlib
import os
import signal
import subprocess

import pytest
from support.program import ROOT, SHARED, Mount, need
from support.usage import is_sanitized

# A background job starts with Ctrl-C ignored, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("own_allocator"):
        need(not is_sanitized(), "a sanitizer has an allocator of its own")


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg-cache"))


@pytest.fixture
def fuse():
    need(os.access("/dev/fuse", os.R_OK | os.W_OK), "no access to /dev/fuse")


@pytest.fixture
def mount(tmp_path, fuse):
    """mount(SOURCE, *options) mounts for real, until the test ends, and returns a Mount."""
    with contextlib.ExitStack() as stack:
        made = []

        def mount_one(*arguments, **keywords):
            made.append(stack.enter_context(Mount(tmp_path / f"mount{len(made)}", *arguments, **keywords)))
            return made[-1]

        yield mount_one


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data beside the checkout, which is optional."""
    if not (SHARED / "corpus").is_dir():
        pytest.skip("no reference data beside the checkout")
    return SHARED


@pytest.fixture
def small_disk(tmp_path):
    """small_disk("6m") is a folder on a filesystem of that size."""
    path = tmp_path / "disk"

    def make(size):
        path.mkdir()
        mounting = subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"size={size}", "small", path], capture_output=True
        )
        need(mounting.returncode == 0, "only root can mount a small disk")
        return path

    yield make
    if os.path.ismount(path):
        subprocess.run(["umount", "--lazy", path], check=True)


@pytest.fixture(scope="session")
def with_faults(tmp_path_factory):
    """with_faults(NAME=VALUE) is an environment in which support/faults.c does what that asks."""
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, ROOT / "tests/support/faults.c"], check=True)
    return lambda **settings: {**os.environ, "LD_PRELOAD": library, **settings}
