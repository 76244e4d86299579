"""What a running process takes."""

import os
import re
from pathlib import Path

from support.program import BVPFS

MIB = 1 << 20


def is_sanitized():
    """A sanitizer's own memory hides that of the program."""
    return re.search(rb"__[at]san_init", BVPFS.read_bytes()) is not None


def status_number(pid, name):
    return int(re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)[1])


def peak_memory(pid):
    return status_number(pid, "VmHWM") * 1024


def usage(pid):
    return {
        "MiB": status_number(pid, "VmRSS") // 1024,
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "threads": status_number(pid, "Threads"),
    }
