"""Seeds for manifest.cpp, whose store has the members "r" and "z": eight bytes, raw and in LZ4S."""

import json

from support.bvp import mono_format
from support.packed import with_checksum

RAW = {"dimensions": [2, 2, 2], "format": 0, "data": "r"}
PACKED = {"dimensions": [2, 2, 2], "format": 0, "data": "z", "encoding": "lz4s"}
DESCRIBED = {
    "name": "a",
    "voxelSize": [1, 2, 3],
    "BVPFS_origin": [4, 5, 6],
    "BVPFS_direction": [[0, 1, 0], [1, 0, 0], [0, 0, 1]],
    "BVPFS_scale": {"slope": 2, "intercept": 1},
    "BVPFS_range": [0, 9],
    "BVPFS_frameSeconds": 2,
}
LABELLED = {"volumeSize": [1, 2, 3], "BVPFS_labels": [{"value": 1, "name": "b", "color": [1, 2, 3]}]}


def parent(dimensions, *placed):
    return {"dimensions": dimensions, "placements": [{"position": at, "block": one} for at, one in placed]}


def manifest(*blocks, voxels=None, **fields):
    return {
        "asset": {"version": "1.0", "extensionsRequired": ["EXT_format_mono"]},
        "formats": [voxels or mono_format("u1")],
        "modalities": [{"block": 0, **fields}],
        "blocks": blocks,
    }


def write(folder):
    cube = {"width": 2, "height": 2, "depth": 2}
    old = {"dimensions": cube, "format": 6403, "type": 5121}
    old["placements"] = [{"index": 0, "position": {"x": 0, "y": 0, "z": 0}}]
    astc = {"family": "astc", "microblockSize": 8, "microblockDimensions": [2, 2, 2]}
    empty = {"dimensions": [3, 4, 5], "format": 0}
    seeds = [
        manifest(empty, voxels=mono_format("f4"), **DESCRIBED),
        manifest(empty, voxels=mono_format("i2"), **LABELLED),
        manifest(empty, voxels=mono_format("u1", 3)),
        manifest(parent([4, 2, 2], ([0, 0, 0], 1), ([2, 0, 0], 2)), RAW, PACKED),
        manifest(parent([4, 2, 2], ([2, 0, 0], 1)), RAW, voxels=astc),
        manifest(
            parent([5, 3, 4], ([1, 1, 0], 1), ([3, 1, 2], 2)), parent([2, 2, 2], ([0, 0, 0], 2)), PACKED
        ),
        manifest(parent([3, 4, 2], ([0, 0, 0], 1), ([2, 0, 0], 1)), PACKED),
        manifest(parent([30, 2, 2], *[([1 + 3 * n, 0, 0], 1) for n in range(10)]), RAW),
        manifest({**PACKED, "BVPFS_base": 1, "BVPFS_next": 1}, RAW, **DESCRIBED),
        manifest({**RAW, "BVPFS_coarser": 1, "BVPFS_factor": [1, 1, 1]}, {**RAW, "BVPFS_xxh3": "0" * 16}),
        manifest({**empty, "BVPFS_coarser": 1, "BVPFS_factor": [2, 2, 3]}, RAW, **DESCRIBED),
        {"meta": {}, "modalities": [old], "blocks": [{"url": "r", "format": "raw", "dimensions": cube}]},
    ]
    for index, seed in enumerate(seeds):
        (folder / f"manifest{index}").write_text(json.dumps(seed, separators=(",", ":")))
    # One only, since nearly every change to it ends at the checksum.
    (folder / "checked").write_bytes(with_checksum(json.dumps(seeds[0]).encode(), b"BVPFS_manifestChecksum"))
