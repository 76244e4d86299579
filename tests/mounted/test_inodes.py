"""Inode numbers, and what it costs to look at every file."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest
from support.bvp import Asset, noise
from support.program import need
from support.usage import MIB, peak_memory, status_number

LEVELS = 3


def long_animation(path, frames):
    asset = Asset()
    leaves = [asset.leaf(noise((4 >> level,) * 3)) for level in range(LEVELS)]
    following = {}
    for _ in range(frames):
        links = {}
        for leaf in reversed(leaves):
            root = asset.parent(asset.blocks[leaf]["dimensions"], [((0, 0, 0), leaf)])
            asset.blocks[root].update(links)
            links = {"BVPFS_coarser": root}
        asset.blocks[root].update(following)
        following = {"BVPFS_next": root}
    return asset.modality(root).write(path)


def find(folder):
    """The inode number of each path."""
    lines = subprocess.check_output(["find", folder, "-printf", r"%P\t%i\n"], text=True).splitlines()
    return {path: int(number) for path, number in (line.split("\t") for line in lines)}


@pytest.mark.own_allocator
def test_find_over_many_frames_takes_little_memory(tmp_path, mount):
    mounted = mount(long_animation(tmp_path / "a.bvp", 20_000))
    pid = mounted.process.pid
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # forgets the peak of reading the manifest
    before = status_number(pid, "VmRSS") * 1024
    numbers = find(mounted.path)
    assert peak_memory(pid) - before <= 64 * MIB
    assert sum("/frames/" in path and path.endswith("/volume.raw") for path in numbers) == 20_000 * LEVELS
    assert len(set(numbers.values())) == len(numbers)


def test_a_path_keeps_its_number_when_the_kernel_forgets_it(tmp_path, mount):
    mounted = mount(long_animation(tmp_path / "a.bvp", 50))
    numbers = find(mounted.path)
    assert len(set(numbers.values())) == len(numbers)
    witness = mounted / "ct/level0/frames/0049/volume.raw"
    voxels = witness.read_bytes()
    assert witness.read_bytes() == voxels and mounted.stats()["bytes_served"] == len(voxels)
    # A remount drops the kernel's unused names and inodes of this mount alone. drop_caches would take those
    # of the tests that run beside this one.
    remount = ["mount", "--internal-only", "-o", "remount,ro", mounted.path]
    need(subprocess.run(remount, capture_output=True).returncode == 0, "only root can remount")
    # In another order, so that numbers which were given out afresh would differ.
    assert {path: os.stat(mounted / path).st_ino for path in reversed(numbers)} == numbers
    # Its pages went with its inode, which shows that the kernel did forget.
    assert witness.read_bytes() == voxels and mounted.stats()["bytes_served"] == 2 * len(voxels)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is sure to run 32-bit programs")
def test_a_32_bit_program_opens_and_stats_every_file(tmp_path, mount, animation):
    # Debian cannot install gcc-multilib, which -m32 needs, beside any cross compiler.
    compiler = shutil.which("i686-linux-gnu-gcc")
    need(compiler, "no i686-linux-gnu-gcc")
    program = tmp_path / "stat32"
    subprocess.run([compiler, "-static", "-o", program, Path(__file__).with_name("stat32.c")], check=True)
    mounted = mount(animation[0])
    paths = [mounted / path for path in find(mounted.path)]
    assert mounted / "beat/level0/volume.raw" in paths
    lines = subprocess.check_output([program, *paths], text=True).splitlines()
    assert lines == [f"{status.st_ino} {status.st_size}" for status in map(os.stat, paths)]
