"""Reading a mounted file as programs do, and seeing how that fails."""

import contextlib
import mmap
import os

import pytest


@contextlib.contextmanager
def opened(path, flags=0):
    """A descriptor. close() reports a read that failed, which is left to the tests of that."""
    file = os.open(path, os.O_RDONLY | flags)
    try:
        yield file
    finally:
        with contextlib.suppress(OSError):
            os.close(file)


def read_or_errno(file, offset, size):
    with mmap.mmap(-1, size) as aligned:
        try:
            return aligned[: os.preadv(file, [aligned], offset)]
        except OSError as error:
            return error.errno


def errno_of_opening(path):
    with pytest.raises(OSError) as raised:
        os.close(os.open(path, os.O_RDONLY))
    return raised.value.errno
