"""Timed runs: fresh mounts in turn, warmed memory, checked bytes and medians."""

import mmap
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from inputs import Volume
from settings import BenchmarkError, Settings, Word, output_of, words
from subjects import Subject

GIB = 2**30
Key = TypeVar("Key")


@dataclass(frozen=True)
class Load:
    name: str
    arguments: tuple[str, ...]  # of bvpfs bench; none means bvpfs cat
    rivals_load: "Load | None" = None  # what the peers run in its place


def pattern(name: str, bench_name: str, *options: str, rivals_load: Load | None = None) -> Load:
    return Load(name, ("--pattern", bench_name, *options), rivals_load)


SCAN = pattern("scan", "scan")
SLICE_XZ = pattern("xz slice", "slice-xz")
SLICE_XY = pattern("xy slice", "slice-xy")
REGION = pattern("region", "region")
RANDOM = pattern("random 4 KiB", "random")
DIRECT_SCAN = pattern("scan with O_DIRECT", "scan", "--access", "direct", rivals_load=SCAN)
CAT = Load("`bvpfs cat`", (), SCAN)


@dataclass(frozen=True)
class Sample:
    seconds: float
    peak_memory: int = 0
    mount_seconds: float = 0
    decoded_per_byte: float = 0
    bytes_fetched: float = 0


def warm_up(backing: Path, volume_bytes: int) -> None:
    """Puts `backing` in the page cache, then touches and frees memory: 3 GiB for a volume of 1 GiB.

    A virtual machine is several times slower in memory that it has not touched lately.
    """
    output_of("find", backing, "-type", "f", "-exec", "sh", "-c", 'cat "$@" >/dev/null', "sh", "{}", "+")
    physical = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
    amount = min(3 * volume_bytes, volume_bytes + 2 * GIB, physical // 2)
    cores = len(os.sched_getaffinity(0))

    pages = np.empty(amount, np.uint8)[
        :: mmap.PAGESIZE
    ]  # NumPy asks for huge pages, which are quicker to touch
    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(np.copyto, np.array_split(pages, cores), [np.uint8(1)] * cores))


def time_command(command: Sequence[Word]) -> Sample:
    """GNU time measures the memory, since a direct child would count that of this process."""
    with tempfile.NamedTemporaryFile() as kibibytes:
        start = time.perf_counter()
        subprocess.run(
            words("time", "-f", "%M", "-o", kibibytes.name, *command), stdout=subprocess.DEVNULL, check=True
        )
        return Sample(time.perf_counter() - start, 1024 * int(kibibytes.read()))


def check_asset(settings: Settings, asset: Path, volume: Volume) -> None:
    output_of(
        "bash", "-o", "pipefail", "-c", '"$0" cat "$1" | cmp - "$2"', settings.bvpfs, asset, volume.path
    )


def medians(keys: Iterable[Key], repeats: int, run: Callable[[Key], Sample]) -> dict[Key, Sample]:
    """Runs the keys in turn, so that a change in the machine's speed touches all alike."""
    samples: dict[Key, list[Sample]] = {key: [] for key in keys}
    for _ in range(repeats):
        for key, taken in samples.items():
            taken.append(run(key))
    return {
        key: sorted(taken, key=lambda sample: sample.seconds)[len(taken) // 2]
        for key, taken in samples.items()
        if taken
    }


class Race:
    """Loads on the subjects of one volume."""

    def __init__(self, settings: Settings, volume: Volume) -> None:
        self._settings = settings
        self._volume = volume
        self._checksums: dict[str, str] = {}

    def run(self, pairs: Iterable[tuple[Subject, Load]], repeats: int) -> dict[tuple[Subject, Load], Sample]:
        pairs = list(pairs)
        for subject, _ in pairs:
            subject.backing()
        return medians(pairs, repeats, lambda pair: self._sample(*pair))

    def _sample(self, subject: Subject, load: Load) -> Sample:
        sample = self._bench(subject, load) if load.arguments else self._cat(subject)
        print(f"{load.name}, {subject.name}: {sample.seconds * 1000:.1f} ms", file=sys.stderr)
        return sample

    def _cat(self, subject: Subject) -> Sample:
        check_asset(self._settings, subject.backing(), self._volume)
        warm_up(subject.backing(), self._volume.bytes)
        return time_command([subject.program or self._settings.bvpfs, "cat", subject.backing()])

    def _bench(self, subject: Subject, load: Load) -> Sample:
        common = [
            *self._volume.options,
            "--start",
            "fresh",
            "--repeats",
            "1",
            "--edge",
            str(max(1, self._settings.size // 4)),
        ]
        name = load.arguments[1]
        if name not in self._checksums:
            self._checksums[name] = self._settings.bench(self._volume.path, "--pattern", name, *common)[0][
                "checksum"
            ]

        warm_up(subject.backing(), self._volume.bytes)
        with subject.mount(subject.backing()) as mount:
            (result,) = self._settings.bench(
                mount.root / subject.raw_path, *load.arguments, *common, "--checksum", "after"
            )
            peak_memory = mount.memory("VmHWM")
        if result["checksum"] != self._checksums[name]:
            raise BenchmarkError(f"{subject.name} gave wrong bytes in: {load.name}")
        fetched = (result["fetched_per_byte"] or 0) * result["bytes"]
        return Sample(result["seconds"], peak_memory, mount.seconds, result["decoded_per_byte"] or 0, fetched)
