"""Assets of the three public writers, and assets of our own with the same quirks."""

import csv
import hashlib
import json
import re

import numpy as np
import pytest
from support.bvp import Asset, mono_format, noise
from support.program import run
from support.sample import RAW, VOXELS


def spacings(level):
    """As volume.json, volume.nhdr and volume.mhd each give it."""
    described = json.loads((level / "volume.json").read_text())
    axes = re.findall(r"\((.*?)\)", re.search("space directions:.*", (level / "volume.nhdr").read_text())[0])
    steps = np.linalg.norm([json.loads(f"[{axis}]") for axis in axes], axis=1)
    found = [described["spacing"] or [1, 1, 1], list(steps / described.get("microblock_dimensions", 1))]
    if "volume.mhd" in described["views"]:
        line = re.search("ElementSpacing = (.*)", (level / "volume.mhd").read_text())[1]
        found.append([float(word) for word in line.split()])
    return found


def test_corpus(shared, mount):
    with (shared / "corpus/expected.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert rows
    for row in rows:
        source, index = shared / "corpus" / row["asset"], int(row["modality"])
        folder = json.loads(run("info", source, "--json").stdout)["modalities"][index]["folder"]
        with mount(source) as mounted:
            level = mounted / folder / "level0"
            for data in (level / "volume.raw").read_bytes(), run("cat", source, "--modality", index).stdout:
                assert (len(data), hashlib.sha256(data).hexdigest()) == (int(row["bytes"]), row["sha256"]), (
                    row
                )
            described = json.loads((level / "volume.json").read_text())
            assert "x".join(map(str, described["dimensions"])) == row["dimensions"]
            assert described["type"] == row["type"] or "microblock_bytes" in described
            spacing = None if row["spacing_mm"] == "-" else json.loads(f"[{row['spacing_mm']}]")
            assert (described["spacing"] is None) == (spacing is None), row
            for found in spacings(level):
                assert found == pytest.approx(spacing or [1, 1, 1]), row


@pytest.fixture
def check(tmp_path, mount):
    """check(asset, voxels) reads it in both ways, and returns the folder of its first level."""

    def check_one(asset, voxels, *options, name="a.bvp"):
        source = asset.write(tmp_path / name)
        assert run("cat", source, *options).stdout == voxels.tobytes()
        raw = mount(source, *options) / RAW
        assert raw.read_bytes() == voxels.tobytes()
        return raw.parent

    return check_one


def description(level):
    return json.loads((level / "volume.json").read_text())


@pytest.mark.parametrize("name", ["a.saf", "a.zip", "a"])
@pytest.mark.parametrize("encoding", ["raw", "lz4s"])
def test_containers_and_encodings(check, name, encoding):
    voxels = np.repeat(noise((9, 20, 3, 3), np.int16) // 20000, 12, axis=2)
    assert description(check(Asset.of(voxels, encoding=encoding), voxels, name=name))["type"] == "int16x3"


def test_the_2020_layout(check):
    voxels = noise((20, 24, 28, 2), np.uint16)
    asset = Asset.of(voxels, encoding="raw")

    def named(keys, values):
        return dict(zip(keys.split(), values, strict=True))

    *leaves, root = [{**b, "dimensions": named("width height depth", b["dimensions"])} for b in asset.blocks]
    placed = [
        {"index": one["block"], "position": named("x y z", one["position"])} for one in root["placements"]
    ]
    asset.manifest = {
        "meta": {"version": 1},
        "modalities": [{**root, "name": "ct", "format": 0x8228, "type": 0x1403, "placements": placed}],
        "blocks": [{"url": one["data"], "format": "raw", "dimensions": one["dimensions"]} for one in leaves],
    }
    assert description(check(asset, voxels, name="a.zip"))["type"] == "uint16x2"


def test_lz4_means_lz4s_and_may_omit_the_last_offset(check):
    asset = Asset.of(VOXELS)
    for block in asset.blocks[:-1]:
        block["encoding"] = "lz4"
        assert asset.members[block["data"]].endswith(b"\1\0\0")
        asset.members[block["data"]] = asset.members[block["data"]][:-3] + b"\0"
    check(asset, VOXELS)


def untyped(voxels):
    asset = Asset.of(voxels)
    for key in "count", "size", "type":
        del asset.manifest["formats"][0][key]
    return asset


def test_untyped_bytes_are_uint8(check):
    assert description(check(untyped(VOXELS), VOXELS))["type"] == "uint8"


def test_wider_untyped_voxels_wait_for_a_type(check, tmp_path):
    voxels = noise((5, 6, 7), np.float32)
    level = check(untyped(voxels), voxels)
    assert not (level / "volume.nii").exists()
    assert "--type" in description(level)["absent_views"]["volume.nii"]

    level = check(untyped(voxels), voxels, "--type", "float32", name="b.bvp")
    assert "type: float\n" in (level / "volume.nhdr").read_text()
    assert "these voxels have 4" in run("cat", tmp_path / "b.bvp", "--type", "int16", status=1).stderr


def test_a_reused_block_that_sticks_out_takes_the_shape_of_its_cell(check):
    voxels = noise((4, 11, 11)).copy()
    voxels[:, 8:, :8] = voxels[:, :8, 8:].reshape(4, 3, 8)
    asset = Asset.of(voxels, edge=8)
    asset.blocks[-1]["placements"][2]["block"] = 1
    check(asset, voxels)


def test_microblocks_pass_through(check):
    microblocks = noise((5, 6, 7, 16))
    asset = Asset.of(microblocks, edge=4)
    asset.manifest["formats"] = [{"family": "astc", "microblockSize": 16, "microblockDimensions": [4, 5, 1]}]
    for block in asset.blocks:
        block["dimensions"] = np.multiply(block["dimensions"], [4, 5, 1]).tolist()
        for placement in block.get("placements", []):
            placement["position"] = np.multiply(placement["position"], [4, 5, 1]).tolist()
    level = check(asset, microblocks)
    assert description(level)["dimensions"] == [28, 30, 5]
    assert "type: block\n" in (level / "volume.nhdr").read_text()


@pytest.mark.parametrize(
    ("fields", "spacing"),
    [
        ({"volumeSize": [1, 1, 1]}, None),
        ({"volumeSize": [14, 48, 5]}, [0.5, 2, 0.25]),
        ({"volumeSize": [1, 1, 1], "voxelSize": [3, 0.5, 1]}, [3, 0.5, 1]),
    ],
)
def test_spacing(check, fields, spacing):
    asset = Asset.of(VOXELS)
    asset.manifest["modalities"][0].update(fields)
    level = check(asset, VOXELS)
    assert description(level)["spacing"] == spacing
    assert spacings(level) == [spacing or [1, 1, 1]] * 3


def test_a_block_without_a_format_takes_that_of_its_parts(check):
    voxels = noise((20, 20, 20), np.uint16)
    asset = Asset.of(voxels, encoding="raw")
    asset.manifest["formats"].insert(0, mono_format(np.uint8))
    for leaf in asset.blocks[:-1]:
        leaf.update(format=1, placements=[])
        del leaf["encoding"]
    del asset.blocks[-1]["format"]
    check(asset, voxels)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: re.sub(r"( \d+)(,?\n)", r"\1.0\2", text),
        lambda text: text.replace('"blocks/', '"./blocks/'),
        lambda text: text.replace('"blocks/', '"%62lock%73/'),
        lambda text: text.replace('"lz4s"', '"LZ4S"'),
        lambda text: text.replace('"data"', '"placements": null, "BVPFS_next": null, "data"'),
        lambda text: text.replace('"placements"', '"data": null, "encoding": null, "placements"'),
        lambda text: text.replace('"name"', '"voxelSize": null, "description": null, "name"'),
        lambda text: text.replace('"version"', '"extensionsRequired": null, "author": null, "version"'),
    ],
    ids="bom crlf floats dot escapes upper-case null-leaf null-parent null-modality null-asset".split(),
)
@pytest.mark.parametrize("name", ["a.saf", "a"])
def test_a_manifest_as_others_save_it_reads_as_the_clean_one(tmp_path, change, name):
    asset = Asset.of(VOXELS)
    clean = json.dumps(asset.manifest, indent=1)
    assert change(clean) != clean
    asset.members["manifest.json"] = change(clean).encode()
    assert run("cat", asset.write(tmp_path / name)).stdout == VOXELS.tobytes()
