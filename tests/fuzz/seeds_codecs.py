"""Seeds for codecs.cpp: one block of 20x4x2 two-byte elements in each codec."""

import zlib

import zstandard

BLOCK = bytes(range(40)) * 8


def write(folder):
    streams = [
        BLOCK,
        b"\xff\x19" + BLOCK[:40] + b"\x28\x00\xff\x0a\x00",
        zlib.compress(BLOCK)[2:-4],
        b"\x0f" + zstandard.compress(BLOCK),
    ]
    for encoding, stream in enumerate(streams):
        (folder / f"codec{encoding}").write_bytes(bytes([encoding, 19, 3, 1, 1]) + stream)
