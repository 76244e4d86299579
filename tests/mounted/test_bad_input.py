"""What is wrong from the start fails the command. What turns out wrong later fails only the reads of it."""

import errno
import json
import os

import numpy as np
import pytest
from support.bvp import Asset, mono_format, noise
from support.program import run, wait_until
from support.reading import errno_of_opening, opened, read_or_errno
from support.sample import RAW, VOXELS


def put(manifest, place, value):
    *way, last = [int(step) if step.isdigit() else step for step in place.split(".")]
    for step in way:
        manifest = manifest[step]
    manifest[last] = value


# The sample has eight leaves, and block 8 is its root.
@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        ("blocks.8.placements.1.block", 8, ["blocks[8]", "cycle"]),
        ("blocks.8.placements.1.position", [15, 0, 0], ["blocks[8]", "overlap"]),
        ("blocks.8.placements.1.position", [17, 0, 0], ["blocks[8]", "overhang"]),
        ("blocks.8.placements.1.position", [2**64 - 2, 0, 0], ["blocks[8]", "overhang"]),
        ("blocks.8.placements.1.position", [-1, 0, 0], ["blocks[8]", "position", "negative"]),
        ("blocks.8.placements.1.block", 9, ["blocks[8]", "index 9 is out of range"]),
        ("blocks.8.placements.1.block", 2**32 + 1, ["blocks[8]", "out of range"]),
        ("blocks.8.placements.1", {"block": 1}, ["blocks[8]", "placements[1]", "position"]),
        ("blocks.2.format", 7, ["blocks[2]", "format index 7"]),
        ("blocks.2.format", 1, ["blocks[2]", "float32", "uint8"]),
        ("blocks.2.data", "gone", ["blocks[2]", "gone"]),
        ("blocks.2.encoding", "jpeg", ["blocks[2]", "unknown encoding", "jpeg"]),
        ("blocks.2.dimensions", [16, 8], ["blocks[2]", "dimensions", "three"]),
        ("blocks.2.dimensions", [16, 0, 8], ["blocks[2]", "dimensions", "at least 1"]),
        ("blocks.2.dimensions", [16, 7.5, 8], ["blocks[2]", "dimensions", "whole"]),
        ("blocks.2.BVPFS_base", 8, ["blocks[2]", "BVPFS_base"]),
        ("blocks.2", "text", ["blocks[2]", "not an object"]),
        ("blocks.8.BVPFS_next", 8, ["modalities[0]", "cycle"]),
        ("blocks.8.BVPFS_coarser", 0, ["modalities[0]", "block 0 must be 14x12x10"]),
        ("modalities.0.block", 9, ["modalities[0]", "index 9 is out of range"]),
        ("modalities.0.voxelSize", [1, -1, 1], ["modalities[0].voxelSize", "negative"]),
        ("modalities", [], ["modalities", "at least one"]),
        ("formats.0.microblockSize", 2, ["formats[0].microblockSize", "count times size"]),
        ("asset.extensionsRequired", ["EXT_new\nline"], ["unknown extension", "EXT_new"]),
        ("asset.version", "2.0", ["version", "2.0"]),
    ],
)
def test_a_wrong_manifest(tmp_path, refusal, place, value, words):
    asset = Asset.of(VOXELS)
    asset.manifest["formats"].append(mono_format(np.float32))
    put(asset.manifest, place, value)
    message = refusal(asset.write(tmp_path / "a.bvp")).replace(str(tmp_path), "")
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "not valid JSON"),
        (b'{\n"a": 1,}', "line 2"),
        (b"[]", "object"),
        ("{}".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_manifest_that_is_no_json_object(tmp_path, refusal, text, cause):
    (tmp_path / "manifest.json").write_bytes(text)
    assert cause in refusal(tmp_path)


@pytest.mark.parametrize("name", ["a.saf", "a.zip"])
def test_a_cut_archive(tmp_path, refusal, name):
    source = Asset.of(VOXELS).write(tmp_path / name)
    os.truncate(source, source.stat().st_size - 100)
    assert "truncated" in refusal(source).replace(str(tmp_path), "")


@pytest.mark.parametrize("url", ["../outside/data", "{}/data", "file://{}/data", "link"])
def test_data_outside_the_folder_needs_trust(tmp_path, refusal, mount, url):
    asset = Asset.of(VOXELS)
    source, outside = asset.write(tmp_path / "a"), tmp_path / "outside"
    outside.mkdir()
    (source / "blocks/0").rename(outside / "data")
    (source / "link").symlink_to(outside / "data")
    asset.blocks[0]["data"] = url.format(outside)
    (source / "manifest.json").write_text(json.dumps(asset.manifest))
    assert f"--trust {outside}" in refusal(source)
    assert (mount(source, "--trust", outside) / RAW).read_bytes() == VOXELS.tobytes()


SLAB_BYTES = 64**3


def slabs(seed=0, encoding="lz4s"):
    """Eight blocks, each of which is one stretch of volume.raw."""
    voxels = noise((8 * 64, 64, 64), seed=seed)
    return Asset.of(voxels, 64, encoding=encoding), [slab.tobytes() for slab in np.split(voxels, 8)]


def read_slab(mounted, index, flags=0):
    """Its bytes, or the number of the error."""
    with opened(mounted / RAW, flags) as file:
        return read_or_errno(file, index * SLAB_BYTES, SLAB_BYTES)


@pytest.mark.parametrize(
    ("encoding", "data"),
    [("lz4s", b"\x10a\0"), ("lz4s", b"\x1fa\x09\0" + b"\xff" * 99 + b"\0\0"), ("raw", b"short")],
    ids=["short", "bad-offset", "raw"],
)
@pytest.mark.parametrize("flags", [0, os.O_DIRECT])
def test_a_bad_block_fails_only_its_own_reads(tmp_path, mount, encoding, data, flags):
    asset, expected = slabs(encoding=encoding)
    asset.members["blocks/3"], expected[3] = data, errno.EIO
    source = asset.write(tmp_path / "a.bvp")
    mounted = mount(source)
    assert [read_slab(mounted, index, flags) for index in range(8)] == expected
    assert mounted.stats()["read_errors"] > 0
    wait_until(lambda: "block 3: " in mounted.log())

    result = run("cat", source, status=1)
    assert "block 3: " in result.stderr and b"".join(expected[:3]).startswith(result.stdout)
    assert run("cat", source, "--region", ":,:,256:").stdout == b"".join(expected[4:])


@pytest.mark.parametrize("name", ["a.saf", "a.zip", "a"])
@pytest.mark.parametrize("encoding", ["lz4s", "raw"])
@pytest.mark.parametrize("change", ["rewrite", "truncate"])
def test_a_source_that_changes_under_the_mount(tmp_path, mount, name, encoding, change):
    asset, old = slabs(encoding=encoding)
    source = asset.write(tmp_path / name)
    mounted = mount(source, "--no-prefetch")
    assert read_slab(mounted, 0, os.O_DIRECT) == old[0]
    with opened(mounted / RAW) as file:
        if change == "rewrite":
            slabs(1, encoding)[0].write(source)
        else:
            for path in source.glob("blocks/*") if source.is_dir() else [source]:
                os.truncate(path, 5000)
        assert read_or_errno(file, 0, SLAB_BYTES) in (old[0], errno.ESTALE)
        later = [read_or_errno(file, index * SLAB_BYTES, SLAB_BYTES) for index in range(2, 8)]
    assert later == [errno.ESTALE] * 6
    assert errno_of_opening(mounted / RAW) == errno.ESTALE
    wait_until(lambda: "changed" in mounted.log())
