"""Fixtures for the tests that run the built program. BVPFS names it; build/bvpfs is the default."""

import contextlib
import os
import signal

import pytest
from support.program import SHARED, Mount, need

# A background job starts with Ctrl-C ignored, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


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
