"""Many readers, tiny caches, a faulty server and a full disk, with every byte checked.

BVPFS_SOAK_SECONDS sets the length, and BVPFS_SOAK_PAUSE the mean rest of a reader between its turns. pytest's
-s shows the figures.
"""

import collections
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support.bvp import Asset, noise
from support.program import ROOT, run
from support.usage import MIB, is_sanitized, peak_memory, usage

SECONDS = float(os.environ.get("BVPFS_SOAK_SECONDS", 3))
PAUSE = os.environ.get("BVPFS_SOAK_PAUSE", "0.01")
READERS = 16
VICTIMS = 4  # only these are killed, which could hide a hang
HANG_SECONDS = 60
CACHE_MIB = 4
SHAPE = (90, 250, 260)
PACKINGS = {
    "lz4s.saf": ["--block", "32x32x32"],
    "zstd.zip": ["--codec", "zstd"],
    "deflate/": ["--codec", "deflate", "--block", "64x64x16"],
}


def publish(site):
    """Writes assets, each with its own voxels beside it as STEM.raw, and returns their paths."""
    site.mkdir()
    names = [*PACKINGS, "linear.saf", "nested.saf"]
    for seed, name in enumerate(names):
        voxels = np.repeat(noise((*SHAPE[:2], SHAPE[2] // 2), np.uint16, seed), 2, axis=2)
        voxels[30:70, :130] = 0
        raw = site / f"{Path(name).stem}.raw"
        voxels.tofile(raw)
        if name in PACKINGS:
            dimensions = "x".join(map(str, SHAPE[::-1]))
            shape = ["--dims", dimensions, "--type", "uint16", "--levels", 1]
            run("pack", f"ct={raw}", "-o", f"{site}/{name}", *shape, *PACKINGS[name])
        elif name == "linear.saf":
            Asset.of(voxels, max(SHAPE), encoding="raw").write(site / name)
        else:
            nested_with_holes(voxels).write(site / name)
    return [site / name for name in names]


def nested_with_holes(voxels):
    asset = Asset(voxels.dtype)
    slabs = []
    for z, slab in zip(range(0, SHAPE[0], 10), np.split(voxels, SHAPE[0] // 10), strict=True):
        strips = [(y, slab[:, y : y + 13]) for y in range(0, SHAPE[1], 13)]
        placed = [((0, y, 0), asset.leaf(strip, "raw")) for y, strip in strips if strip.any()]
        slabs.append(((0, 0, z), asset.parent(slab.shape[::-1], placed)))
    return asset.modality(asset.parent(SHAPE[::-1], slabs))


@pytest.fixture
def faulty_url(tmp_path):
    server = [sys.executable, ROOT / "tools/benchmark/link_server.py", tmp_path / "site"]
    with subprocess.Popen([*server, "--rtt-ms", "2", "--faults", "0.04"], stdout=subprocess.PIPE) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        process.kill()


def fill_or_empty(disk):
    filler = disk / "filler"
    if filler.exists():
        return filler.unlink()
    room = os.statvfs(disk)
    # This fails if the cache takes some of the room first, and then the next call but one tries again.
    subprocess.run(["fallocate", "-l", str(room.f_bavail * room.f_frsize), filler], capture_output=True)


class Readers:
    def __init__(self, folder, paths):
        self.stop = folder / "stop"
        self.tallies = [folder / f"tally{index}" for index in range(READERS)]
        self.paths = paths
        self.started = 0
        self.processes = [self.start(tally) for tally in self.tallies]

    def start(self, tally):
        tally.touch()
        self.started += 1
        script = Path(__file__).with_name("soak_reader.py")
        return subprocess.Popen(
            [sys.executable, "-S", script, str(self.started), PAUSE, tally, self.stop, *self.paths]
        )

    def kill_one(self, index):
        self.processes[index].kill()
        assert self.processes[index].wait(HANG_SECONDS) == -9
        self.processes[index] = self.start(self.tallies[index])

    def check(self):
        assert [process.poll() for process in self.processes] == [None] * READERS
        assert time.time() - min(tally.stat().st_mtime for tally in self.tallies) < HANG_SECONDS

    def finish(self):
        """Returns the bytes checked, by method of reading."""
        self.stop.touch()
        assert [process.wait(HANG_SECONDS) for process in self.processes] == [0] * READERS
        checked = collections.Counter()
        for tally in self.tallies:
            for method, _, size in map(str.split, tally.read_text().splitlines()):
                checked[method] += int(size)
        return checked

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()


def check_growth(samples):
    """The first quarter warms up. The second is then compared with the last."""
    quarters = np.array_split(samples, 4)
    for name, slack in [("MiB", 8), ("descriptors", 16), ("threads", 4)]:
        medians = [int(np.median([sample[name] for sample in quarter])) for quarter in quarters]
        print(f"  {name} by quarter: {medians}")
        assert medians[3] <= medians[1] + slack, name


def test_soak(tmp_path, faulty_url, small_disk, mount):
    disk = small_disk("6m")  # too small for the assets
    assets = publish(tmp_path / "site")
    urls = [f"{faulty_url}/{asset.name}" for asset in assets]
    tiny = f"--cache-size={CACHE_MIB}M"
    mounts = {
        "local": mount(*assets, tiny),
        "remote, small disk cache": mount(*urls, tiny, "--disk-cache-size=12M"),
        "remote, full disk": mount(*urls, tiny, "--disk-cache", disk),
    }
    paths = [
        path
        for mounted in mounts.values()
        for asset in assets
        for path in (mounted / asset.stem / "ct/level0/volume.raw", asset.with_suffix(".raw"))
    ]

    dice = random.Random(0)
    samples = {name: [] for name in mounts}
    with Readers(tmp_path, paths) as readers:
        ticks = max(8, int(SECONDS))
        end = time.monotonic() + SECONDS
        for tick in range(ticks):
            time.sleep(max(0, end - time.monotonic()) / (ticks - tick))
            readers.check()
            readers.kill_one(dice.randrange(VICTIMS))
            if tick % 20 == 4:
                fill_or_empty(disk)
            for name, mounted in mounts.items():
                samples[name].append(usage(mounted.process.pid))
        checked = readers.finish()

    print(f"\nbytes checked: {dict(checked)}; readers killed: {ticks}")
    assert set(checked) == {"buffered", "direct", "mapped"}
    for name, mounted in mounts.items():
        stats, peak = mounted.stats(), peak_memory(mounted.process.pid)
        counts = {
            key: stats[key] for key in ["reads", "bytes_served", "requests", "retries", "chunks_evicted"]
        }
        print(f"{name}: {counts}, peak {peak // MIB} MiB")
        assert stats["read_errors"] == 0, mounted.log()
        assert stats["chunks_evicted"] > 0
        assert is_sanitized() or peak <= (CACHE_MIB + 64) * MIB
        if SECONDS >= 60 and not is_sanitized():
            check_growth(samples[name])
            assert stats["bytes_fetched"] > stats["bytes_served"] / 10, "a cache kept the source idle"
    assert sum(mounted.stats()["retries"] for mounted in mounts.values()) > 0
