"""Assets far larger than their manifest, or than the memory that they are given."""

import itertools
import os
import struct

import numpy as np
import pytest
from support.bvp import Asset, lz4s, noise
from support.program import run
from support.sample import RAW, VOXELS
from support.usage import MIB, is_sanitized, peak_memory


def tiled(asset, block, times):
    size = asset.blocks[block]["dimensions"]
    corners = itertools.product(
        *(range(0, edge * count, edge) for edge, count in zip(size, times, strict=True))
    )
    return asset.parent(np.multiply(size, times).tolist(), [(corner, block) for corner in corners])


def test_a_petabyte_in_a_dozen_blocks(tmp_path, mount):
    tile, asset = noise((64, 64, 64)), Asset()
    block = asset.leaf(tile)
    for _ in range(11):
        block = tiled(asset, block, [2, 2, 2])
    source = asset.modality(block).write(tmp_path / "a.bvp")
    edge = 64 << 11
    with (mount(source) / RAW).open("rb") as file:
        assert file.seek(0, os.SEEK_END) == edge**3 == 2**51
        file.seek(-2 * edge, os.SEEK_END)
        assert file.read() == np.tile(tile[-1, -2:], edge // 64).tobytes()
    corner = ",".join([f"{edge - 70}:"] * 3)
    assert (
        run("cat", source, "--region", corner).stdout == np.tile(tile, (2, 2, 2))[-70:, -70:, -70:].tobytes()
    )


def test_wrappers_around_each_voxel_do_not_slow_reading(tmp_path):
    asset = Asset()
    block = asset.leaf(np.full((1, 1, 1), 7, np.uint8))
    for times in [[1, 1, 1]] * 990 + [[4, 4, 4]] * 3 + [[2, 2, 2]]:
        block = tiled(asset, block, times)
    # Two billion steps, if each wrapper were one.
    assert run("cat", asset.modality(block).write(tmp_path / "a.bvp"), timeout=30).stdout == b"\7" * 128**3


def assert_within_budget(mounted, mebibytes):
    assert is_sanitized() or peak_memory(mounted.process.pid) <= (mebibytes + 64) * MIB


def test_one_giant_block_with_a_small_budget(tmp_path, mount):
    asset = Asset()
    asset.modality(asset.leaf(VOXELS))
    asset.blocks[0]["dimensions"] = [1024, 1024, 128]
    slices = [noise((4096,), seed=z).tobytes() + bytes([z]) * (MIB - 4096) for z in range(128)]
    asset.members["blocks/0"] = b"".join(lz4s(one)[:-1] for one in slices) + b"\0"
    mounted = mount(asset.write(tmp_path / "a.bvp"), "--cache-size=8M")
    with (mounted / RAW).open("rb") as file:
        for z in reversed(range(128)):
            assert os.pread(file.fileno(), MIB, z * MIB) == slices[z]
    assert mounted.stats()["bytes_decoded"] == 128 * MIB
    assert_within_budget(mounted, 8)


@pytest.mark.parametrize(("budget", "most_decoded"), [(8, 5), (64, 1)])
def test_a_scan_stays_within_the_budget(tmp_path, mount, budget, most_decoded):
    """Each block is its own, and a layer of them has 32 MiB."""
    tile, asset = np.repeat(noise((32, 32, 2)), 16, axis=2), Asset()
    asset.leaf(tile)
    corners = list(itertools.product(range(0, 1024, 32), range(0, 1024, 32), range(0, 128, 32)))
    asset.blocks *= len(corners)
    asset.modality(asset.parent([1024, 1024, 128], zip(corners, itertools.count())))
    mounted = mount(asset.write(tmp_path / "a.bvp"), f"--cache-size={budget}M")
    layer = np.tile(tile, (1, 32, 32)).tobytes()
    with (mounted / RAW).open("rb") as file:
        assert all(file.read(len(layer)) == layer for _ in range(4))
    assert 128 * MIB <= mounted.stats()["bytes_decoded"] <= most_decoded * 128 * MIB
    assert_within_budget(mounted, budget)


def test_a_saf_with_a_large_index(tmp_path, mount):
    asset = Asset.of(VOXELS)
    asset.members = {f"{index:0400}": b"" for index in range(41_000)} | asset.members
    source = asset.write(tmp_path / "a.saf")
    assert struct.unpack_from("<I", source.read_bytes(), 12)[0] > 16 * MIB
    assert (mount(source) / RAW).read_bytes() == VOXELS.tobytes()
