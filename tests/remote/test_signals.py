"""A reader that is told to end is freed, and no other signal fails its call."""

import os
import signal
import subprocess
import sys
import time

import pytest
from support.program import wait_until
from support.servers import RAW, publish

OPEN = """
import ctypes, mmap, os, signal, sys
for number in signal.SIGCHLD, signal.SIGWINCH, signal.SIGALRM, signal.SIGUSR1:
    signal.signal(number, lambda *_: None)
signal.signal(signal.SIGHUP, signal.SIG_IGN)
file = os.open(sys.argv[1], os.O_RDONLY | int(sys.argv[2]))
size = os.fstat(file).st_size
buffer = mmap.mmap(-1, size)
os.write(1, b"!")
sys.stdin.read()
"""
# Through libc, since Python would try again after EINTR.
READ = """
address = ctypes.byref(ctypes.c_char.from_buffer(buffer))
assert ctypes.CDLL(None).read(file, address, size) == size
sys.stdout.buffer.write(buffer)
"""
MAP = "sys.stdout.buffer.write(mmap.mmap(file, 0, prot=mmap.PROT_READ)[:])"
each_reader = pytest.mark.parametrize(
    ("code", "flags"), [(READ, 0), (READ, os.O_DIRECT), (MAP, 0)], ids=["buffered", "direct", "mapped"]
)


def wait_until_stalled(web, start):
    web.go_silent()
    before = len(web.requests)
    started = start()
    wait_until(lambda: len(web.requests) > before)
    time.sleep(0.05)
    return started


def stalled_reader(web, path, code, flags):
    command = [sys.executable, "-S", "-c", OPEN + code, path, str(flags)]
    reader = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    assert os.read(reader.stdout.fileno(), 1) == b"!"
    wait_until_stalled(web, reader.stdin.close)
    return reader


def pester(process):
    for name in ["STOP", "CHLD", "WINCH", "ALRM", "USR1", "HUP"]:
        process.send_signal(signal.Signals[f"SIG{name}"])
    time.sleep(1.5)
    process.send_signal(signal.SIGCONT)


@each_reader
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stalled_reader_ends_within_two_seconds(web, site, mount, code, flags, number):
    voxels = publish(site / "a.saf")
    mounted = mount(f"{web.url}/a.saf")
    reader = stalled_reader(web, mounted / RAW, code, flags)
    reader.send_signal(number)
    assert reader.wait(2) != 0
    web.recover()
    assert (mounted / RAW).read_bytes() == voxels.tobytes()
    assert number == signal.SIGINT or mounted.stats()["failed_files"] == []


@each_reader
def test_other_signals_leave_a_read_alone(web, site, mount, code, flags):
    voxels = publish(site / "a.saf")
    reader = stalled_reader(web, mount(f"{web.url}/a.saf") / RAW, code, flags)
    pester(reader)
    web.recover()
    assert reader.stdout.read() == voxels.tobytes() and reader.wait() == 0


def test_ls_survives_being_stopped_but_not_ctrl_c(web, site, mount):
    for name in "ab":
        publish(site / f"{name}.saf")
    mounted = mount(f"{web.url}/a.saf", f"{web.url}/b.saf")
    interrupted = wait_until_stalled(web, lambda: subprocess.Popen(["ls", mounted / "a"]))
    interrupted.send_signal(signal.SIGINT)
    assert interrupted.wait(2) == -signal.SIGINT

    stopped = wait_until_stalled(web, lambda: subprocess.Popen(["ls", mounted / "b"], stdout=subprocess.PIPE))
    stopped.send_signal(signal.SIGSTOP)
    time.sleep(1)
    stopped.send_signal(signal.SIGCONT)
    web.recover()
    assert stopped.communicate()[0].split() == [b"ct", b"manifest.json"]


@pytest.mark.parametrize("flags", [0, os.O_DIRECT])
@pytest.mark.parametrize("read", ["ctypes.CDLL(None).read(file, address, size)", "os.readv(file, [buffer])"])
def test_close_reports_an_interrupted_read_unless_it_was_repeated(web, site, mount, read, flags):
    publish(site / "a.saf")
    mounted = mount(f"{web.url}/a.saf")
    code = f"""
signal.signal(signal.SIGTERM, lambda *_: None)
address = ctypes.byref(ctypes.c_char.from_buffer(buffer))
{read}
os.close(file)"""
    reader = stalled_reader(web, mounted / RAW, code, flags)
    reader.terminate()
    time.sleep(2)
    web.recover()
    is_repeated = read.startswith("os.")  # by Python
    assert reader.wait(10) == (0 if is_repeated else 1)
    assert mounted.stats()["failed_files"] == ([] if is_repeated else [RAW])
