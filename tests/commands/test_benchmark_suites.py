"""tools/benchmark/run, on tiny inputs. Its timings are not judged here."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support.program import BVPFS, ROOT, need

sys.path.append(str(ROOT / "tools/benchmark"))
import mosaic  # noqa: E402


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory):
    need(os.access("/dev/fuse", os.R_OK | os.W_OK), "no access to /dev/fuse")
    need(
        all(map(shutil.which, ["squashfuse_ll", "mksquashfs", "rclone", "time"])),
        "the benchmark's peers are missing",
    )
    work = tmp_path_factory.mktemp("benchmark")
    command = [
        ROOT / "tools/benchmark/run",
        "--bvpfs",
        BVPFS,
        "--volumes",
        "synthetic",
        "--size",
        "64",
        "--repeats",
        "1",
    ]

    def run(*arguments, work=work):
        return subprocess.run(
            [*command, "--work", work, *arguments], capture_output=True, text=True, timeout=120
        )

    return run


@pytest.mark.parametrize(
    ("arguments", "rows"),
    [
        (["local", "--rows", "xz|cat"], ["xz slice", "`bvpfs cat`"]),
        (["shapes", "--rows", "RGB|small"], ["RGB, 48x48x20", "small files, 16 of 512 KiB"]),
        (["scale", "--rows", "cache"], ["main, 32³ blocks, 8 MiB cache: scan", "large, 256 MiB cache: scan"]),
        (
            ["remote", "--rows", "region", "--columns", "LZ4|folder"],
            ["region", "mount", "share of the link in a scan"],
        ),
        (["pack", "--rows", "fast|LZ4"], ["`mksquashfs LZ4`", "`pack --fast`"]),
        (
            ["paper", "--rows", "slicer", "--columns", "16", "--orientations", "2"],
            ["dynamic, 16³", "blocked, 16³", "dynamic, 16³ against blocked, 16³"],
        ),
    ],
)
def test_a_suite_prints_the_rows_asked_for(benchmark, arguments, rows):
    result = benchmark(*arguments)
    assert result.returncode == 0, result.stderr
    names = [line.split("|")[1].strip() for line in result.stdout.splitlines() if line.startswith("|")]
    assert [name for name in names if name.strip("-")] == rows


def test_wrong_bytes_end_the_benchmark(benchmark, tmp_path):
    arguments = ["local", "--rows", "^scan$", "--columns", "default"]
    assert benchmark(*arguments, "--prepare", work=tmp_path).stdout == ""
    (raw,) = tmp_path.glob("*/*/mosaic_*.raw")
    raw.write_bytes(b"\xff" + raw.read_bytes()[1:])
    result = benchmark(*arguments, work=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert "bvpfs default gave wrong bytes" in result.stderr


def test_only_empty_blocks_of_a_mosaic_repeat():
    volume = np.concatenate(
        [slab.copy() for slab in mosaic.slabs(mosaic.synthetic_sources(), (512, 256, 256))]
    )
    blocks = volume.reshape(8, 32, 8, 32, 16, 32).transpose(0, 2, 4, 1, 3, 5).reshape(-1, 32**3)
    filled = [block.tobytes() for block in blocks if block.any()]
    assert len(blocks) / 2 < len(filled) == len(set(filled))
