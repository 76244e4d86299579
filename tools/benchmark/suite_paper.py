"""The experiment of "Dynamic Chunking for Out-of-Core Volume Visualization Applications".

Cold runs through a 256³ region of a 1024×1216×2048 volume of 3-byte voxels, with a cache of 25 MiB.
"""

import json
import os
import statistics
import sys
from pathlib import Path

from inputs import Inputs, Volume
from settings import BenchmarkError, Word
from tables import ABSENT, Row, milliseconds, number, print_table
from timing import warm_up

PATTERNS = ["slicer", "ray-nearest", "ray-trilinear", "ray-volume"]
# With a system call for each row of a sample, the other two would take hours.
PATTERNS_WITH_NO_CHUNKING = PATTERNS[:2]

ALONE = "filesystem cache alone"
MAPPED = "mmap, no memory limit"
FIXED = "dynamic, 16³"
ANALYTICAL = "dynamic, analytical"
ADAPTIVE = "dynamic, adaptive"
BLOCKED = "blocked, 16³"

# The speed of the first as a multiple of that of the second, and what the paper found.
RATIOS = [
    (FIXED, ALONE, "5.3"),
    (ANALYTICAL, ALONE, ABSENT),
    (ADAPTIVE, ALONE, ABSENT),
    (FIXED, BLOCKED, "0.83"),
    (ANALYTICAL, BLOCKED, "1.25"),
    (ADAPTIVE, BLOCKED, ABSENT),
    (ADAPTIVE, MAPPED, ABSENT),
]


def linear_asset(inputs: Inputs, volume: Volume) -> Path:
    """An asset whose one block is the raw file itself."""

    def write(folder: Path) -> None:
        folder.mkdir()
        os.link(volume.path, folder / "volume.raw")
        manifest = {
            "asset": {"version": "1.0"},
            "formats": [
                {
                    "family": "mono",
                    "count": 3,
                    "size": 1,
                    "type": "u",
                    "microblockSize": 3,
                    "microblockDimensions": [1, 1, 1],
                }
            ],
            "modalities": [{"block": 0}],
            "blocks": [{"dimensions": volume.size, "format": 0, "data": "volume.raw", "encoding": "raw"}],
        }
        (folder / "manifest.json").write_text(json.dumps(manifest))

    return inputs.made(f"{volume.path.stem}-linear", write)


def mean_seconds(inputs: Inputs) -> dict[str, dict[str, float]]:
    """By pattern and then by way of reading."""
    settings = inputs.settings
    volume = inputs.mosaic((1024, 1216, 2048), "uint8x3")
    edge = settings.size // 4
    cache = ["--cache-size", f"{max(1, 25 * edge**2 // 256**2)}M"]
    linear = linear_asset(inputs, volume)
    ways: dict[str, list[Word]] = {
        ALONE: [volume.path, *volume.options],
        MAPPED: [volume.path, *volume.options, "--access", "mmap"],
        FIXED: [linear, *cache, "--chunking", "fixed:16"],
        ANALYTICAL: [linear, *cache, "--chunking", "analytical"],
        ADAPTIVE: [linear, *cache, "--chunking", "adaptive"],
    }
    if settings.columns.search(BLOCKED):
        ways[BLOCKED] = [
            inputs.packed(volume, "--codec", "raw", "--block", "16x16x16"),
            *cache,
            "--chunking",
            "fixed",
        ]

    means: dict[str, dict[str, float]] = {}
    course: list[Word] = [
        "--start",
        "cold",
        "--edge",
        edge,
        "--centre",
        f"{edge},{edge},{edge}",
        "--orientations",
        settings.orientations,
    ]
    for pattern in [] if settings.prepare else filter(settings.rows.search, PATTERNS):
        checksums = set()
        for way in filter(settings.columns.search, ways):
            if way == ALONE and pattern not in PATTERNS_WITH_NO_CHUNKING:
                continue
            warm_up(linear / "manifest.json", volume.bytes // 16)
            (result,) = settings.bench(*ways[way], "--pattern", pattern, *course)
            means.setdefault(pattern, {})[way] = statistics.fmean(result["run_seconds"])
            print(f"{pattern}, {way}: {means[pattern][way] * 1000:.1f} ms", file=sys.stderr)
            checksums.add(result["checksum"])
            if len(checksums) > 1:
                raise BenchmarkError(f"{way} gave other bytes than the rest in: {pattern}")
    return means


def paper(inputs: Inputs) -> None:
    means = mean_seconds(inputs)
    times: list[Row] = []
    for way in (ALONE, MAPPED, FIXED, ANALYTICAL, ADAPTIVE, BLOCKED):
        if any(way in seconds for seconds in means.values()):
            times.append(
                [
                    way,
                    *(milliseconds(seconds[way]) if way in seconds else ABSENT for seconds in means.values()),
                ]
            )
    print_table(
        f"The paper's experiment: mean ms of a cold run over {inputs.settings.orientations} orientations",
        ["", *means],
        times,
    )

    ratios: list[Row] = []
    for way, base, published in RATIOS:
        cells = [
            number(seconds[base] / seconds[way]) if {way, base} <= seconds.keys() else ABSENT
            for seconds in means.values()
        ]
        if set(cells) - {ABSENT}:
            ratios.append([f"{way} against {base}", *cells, published])
    print_table(
        "Speed, beside the paper's on two 3 GHz Xeons, 1 GB of memory, a 7200 rpm disk and Java",
        ["", *means, "paper"],
        ratios,
    )
