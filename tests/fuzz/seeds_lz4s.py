"""Seeds for lz4s.cpp: short and long sequences at many offsets, and a run longer than a stream's window."""

from support.bvp import lz4s


def write(folder):
    start = b"\xf4\x55" + bytes(range(100)) + b"\x64\x00"
    short = b"".join(bytes([0x20 | n % 14 + 1, n, n + 1, n + 1, 0]) for n in range(70))
    long = b"".join(bytes([0x1F, n, n + 1, 0, n * 3]) for n in range(0, 70, 3))
    streams = [start + short + b"\0", start + long + b"\x10z\0", lz4s(b"ab" + bytes(600_000) + b"cd")]
    for index, stream in enumerate(streams):
        (folder / f"stream{index}").write_bytes(b"\x80\x09" + stream)
