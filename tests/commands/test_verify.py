"""`bvpfs verify` finds damage, and says where it is."""

import json
import re

import numpy as np
import pytest
from support.bvp import Asset, noise
from support.packed import Packed
from support.program import run


def pack_animation(output, *options):
    """Two frames of 32x16x8, the second nearly the first."""
    frames = np.repeat(np.random.default_rng(0).integers(0, 4, (1, 8, 16, 32), np.uint8), 2, axis=0)
    frames[1, 0, 0, 16] = 200
    shape = ["--dims", "32x16x8", "--frames", 2, "--type", "uint8", "--block", "16x16x8", "--levels", 2]
    run("pack", "ct=-", *shape, *options, "-o", output, input=frames.tobytes())
    return Packed(output)


def damage(path, packed, level, frame, cell):
    leaf = packed.blocks[packed.roots()[level][frame]["placements"][cell]["block"]]
    file = path / leaf["data"] if path.is_dir() else path
    data = bytearray(file.read_bytes())
    data[data.index(packed.members[leaf["data"]]) + 5] ^= 1
    file.write_bytes(data)


def places(source):
    return re.findall(r"^(.*): block \d+: ", run("verify", source, status=1).stdout.decode(), re.MULTILINE)


@pytest.mark.parametrize("container", ["saf", "zip", "folder"])
@pytest.mark.parametrize("codec", ["raw", "lz4s", "zstd"])
def test_one_flipped_bit_is_found_in_any_level_and_frame(tmp_path, container, codec):
    path = tmp_path / "asset"
    packed = pack_animation(path, "--format", container, "--codec", codec)
    assert f"no damage found in {len(packed.leaves)} blocks" in run("verify", path).stdout.decode()
    damage(path, packed, level=1, frame=1, cell=0)
    assert places(path) == ["ct level 1 frame 1 region 0:16,0:8,0:4"]
    run("cat", path, "--level", 1, status=1)
    run("pack", path, "-o", tmp_path / "mended")


@pytest.mark.parametrize(("cell", "region"), [(0, "0:16,0:16,0:8"), (1, "16:32,0:16,0:8")])
def test_damage_spreads_to_frames_that_share_a_block_or_differ_from_it(tmp_path, cell, region):
    path = tmp_path / "asset"
    damage(path, pack_animation(path, "--differential"), level=0, frame=0, cell=cell)
    assert places(path) == [f"ct level 0 frame {frame} region {region}" for frame in (0, 1)]
    run("pack", path, "-o", tmp_path / "copy", status=1)


def test_a_giant_block_is_checked(tmp_path):
    path = tmp_path / "asset"
    shape = ["--dims", "1024x1024x17", "--block", "1024x1024x17", "--type", "uint8", "--levels", 1]
    run("pack", "ct=-", *shape, "-o", path, input=bytes(range(256)) * 4096 * 17)
    run("verify", path)
    damage(path, Packed(path), level=0, frame=0, cell=0)
    assert places(path) == ["ct level 0 region 0:1024,0:1024,0:17"]


def test_a_leaf_that_is_placed_10_to_the_12_times_is_read_once(tmp_path):
    blocks = [{"dimensions": [4, 1, 1], "format": 0, "data": "leaf", "encoding": "lz4s"}]
    for depth in range(12):
        width = 4 * 10**depth
        placements = [{"position": [index * width, 0, 0], "block": depth} for index in range(10)]
        blocks.append({"dimensions": [10 * width, 1, 1], "placements": placements})
    mono = {"family": "mono", "microblockSize": 1, "microblockDimensions": [1, 1, 1]}
    manifest = {
        "asset": {"version": "1.0"},
        "formats": [mono],
        "modalities": [{"block": 12}],
        "blocks": blocks,
    }
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))

    (tmp_path / "leaf").write_bytes(b"\x40abcd\x01\x00\x00")
    assert "1 of them have no checksum" in run("verify", tmp_path).stdout.decode()
    (tmp_path / "leaf").write_bytes(b"\x30abc\x01\x00\x00")
    report = run("verify", tmp_path, status=1).stdout.decode().splitlines()
    assert len(report) == 101 and "further places" in report[-1]


@pytest.mark.parametrize("base", [0, 4_000_000_000])
@pytest.mark.parametrize("placed", [True, False])
def test_a_base_on_a_block_without_data_is_refused_at_open(tmp_path, base, placed):
    asset = Asset.of(noise((4, 4, 4)))
    asset.blocks[1]["BVPFS_base"] = base
    if not placed:
        asset.blocks[1]["placements"] = []
    for command in ["info", "verify"]:
        assert "blocks[1]: BVPFS_base" in run(command, asset.write(tmp_path / "a.bvp"), status=1).stderr
