"""Past each limit of docs/limits.md, the refusal comes within a cap on memory and time."""

import json
import os
import re
import resource
import struct

import numpy as np
import pytest
from support.bvp import SAF_SIGNATURE, Asset
from support.program import run
from support.usage import MIB, is_sanitized

GIB = 1 << 30
VOXEL = np.ones((1, 1, 1), np.uint8)


def capped_info(source, status=1):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (512 * MIB, 512 * MIB))

    return run("info", source, status=status, timeout=60, preexec_fn=None if is_sanitized() else cap).stderr


def chain(count, key, **fields):
    asset = Asset()
    asset.leaf(VOXEL)
    last = asset.blocks.pop()
    asset.blocks += [{**last, key: index + 1, **fields} for index in range(count - 1)] + [last]
    return asset.modality(0)


def frames(count):
    return chain(count, "BVPFS_next")


def levels(count):
    return chain(count, "BVPFS_coarser", BVPFS_factor=[1, 1, 1])


def modalities(count, asset=None):
    asset = asset or Asset.of(VOXEL)
    asset.manifest["modalities"] *= count
    return asset


def nesting(count):
    asset = Asset()
    block = asset.leaf(VOXEL)
    for _ in range(count - 1):
        block = asset.parent([1, 1, 1], [([0, 0, 0], block)])
    return asset.modality(block)


def one_block(length, **fields):
    asset = Asset()
    asset.modality(asset.leaf(VOXEL))
    asset.blocks[0].update(dimensions=[length, 1, 1], **fields)
    return asset


def differential(length):
    asset = one_block(length)
    asset.blocks.insert(0, {**asset.blocks[0], "BVPFS_base": 1})
    return asset


def microblocks(family="other", size=1):
    asset = one_block(1)
    asset.manifest["formats"][0].update(family=family, microblockSize=size)
    return asset


def json_depth(count):
    asset = one_block(1)
    asset.manifest["extra"] = json.loads("[" * (count - 1) + "]" * (count - 1))
    return asset


def described_levels(mebibytes):
    asset = levels(64)
    asset.manifest["modalities"][0]["description"] = "x" * mebibytes * MIB
    return asset


def onion(count):
    """Strips that make a square of nested Ls."""
    asset = one_block(1)
    strips = []
    for ring in range(count):
        strips.append(([ring, ring, 0], asset.parent([1, count + 1 - ring, 1], [])))
        strips.append(([ring + 1, ring, 0], asset.parent([count - ring, 1, 1], [])))
    return asset.modality(asset.parent([count + 1, count + 1, 1], strips))


@pytest.mark.parametrize(
    ("make", "allowed", "refused", "message"),
    [
        (nesting, 1000, 1001, "limit of 1000 levels"),
        (modalities, 10_000, 10_001, "limit of 10000 modalities"),
        (frames, 100_000, 100_001, "limit of 100000 frames"),
        (levels, 64, 65, "limit of 64"),
        (one_block, 2**62, 2**62 + 1, "limit of 2^62 bytes"),
        (lambda size: one_block(size, encoding="zstd"), 256 * MIB, 256 * MIB + 1, "limited to 256 MiB"),
        (differential, 16 * MIB, 16 * MIB + 1, "limited to 16 MiB"),
        (lambda size: microblocks(size=size), 65536, 65537, "to 65536"),
        (lambda size: microblocks(family="x" * size), 64, 65, "at most 64 bytes"),
        (json_depth, 200, 201, "limit of 200"),
        (lambda count: modalities(count, frames(10_000)), 21, 10_000, "limit of 200000 times"),
        (described_levels, 1, 17, "limit of 1"),
        (onion, 250, 20_000, "limit of 500 neighbours"),
    ],
)
def test_a_limit(tmp_path, make, allowed, refused, message):
    capped_info(make(allowed).write(tmp_path / "a.bvp"), status=0)
    assert message in capped_info(make(refused).write(tmp_path / "b.bvp"))


@pytest.mark.parametrize(
    ("name", "start"), [("manifest.json", b"{"), ("a.saf", SAF_SIGNATURE + struct.pack("<I", 2 * GIB + 1))]
)
def test_a_huge_manifest_or_index_is_not_read(tmp_path, name, start):
    (tmp_path / name).write_bytes(start)
    os.truncate(tmp_path / name, 3 * GIB)
    assert re.search(r"2147483648|2(\.0+)? GiB", capped_info(tmp_path / name))


def test_pack_refuses_more_labels_than_could_be_read_back(tmp_path):
    (tmp_path / "labels.txt").write_text("".join(f"{value} a\n" for value in range(500_001)))
    (tmp_path / "a_1x1x1_uint32.raw").write_bytes(bytes(4))
    arguments = ["a=a_1x1x1_uint32.raw", "--labels", "a=labels.txt", "-o", "a.bvp"]
    assert "limit of 500000 named labels" in run("pack", *arguments, status=1, cwd=tmp_path).stderr
