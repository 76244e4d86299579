"""Damage to a packed asset's manifest or index is an error, and an edit on purpose has a way through."""

import json
import os
import random
import re
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
from support.bvp import noise
from support.program import need, run

VOXELS = noise((2, 4, 6, 8), np.int16) // 64
HEADER = b"""NRRD0004
type: int16
dimension: 4
sizes: 8 6 4 2
kinds: domain domain domain list
space: left-posterior-superior
space directions: (0,0.75,0) (-1.25,0,0) (0,0,2.5) none
space origin: (12.5,-31,7.25)
endian: little
encoding: raw

"""
ADVICE = 'if you edited it on purpose, delete its "{}" entry'


@pytest.fixture
def pack(tmp_path):
    def pack_as(container, block="4x3x4"):
        source, output = tmp_path / "in.nrrd", tmp_path / "asset"
        source.write_bytes(HEADER + VOXELS.tobytes())
        run("pack", f"left ct={source}", "--block", block, "--levels", 3, "--format", container, "-o", output)
        return output

    return pack_as


def contents(file):
    """None if it cannot be read."""
    try:
        return file.read_bytes()
    except OSError:
        return None


@pytest.mark.parametrize("container", ["saf", "zip", "folder"])
def test_no_flipped_bit_gives_wrong_voxels_or_geometry(tmp_path, pack, mount, container):
    asset = pack(container)
    whole = (asset / "manifest.json" if container == "folder" else asset).read_bytes()
    views = [f"left ct/level{level}/volume.{kind}" for level in range(3) for kind in ("json", "raw")]
    intact = mount(asset)
    right = [(intact / view).read_bytes() for view in views]
    assert right[1] == VOXELS.tobytes() and json.loads(right[0])["origin"] == [12.5, -31, 7.25]

    bits = random.Random(0).sample(range(8 * len(whole)), 2000)
    (tmp_path / "flipped").mkdir()
    for bit in bits:
        file = tmp_path / f"flipped/{bit}"
        if container == "folder":
            shutil.copytree(asset / "b", file / "b", copy_function=os.link)
            file /= "manifest.json"
        data = bytearray(whole)
        data[bit // 8] ^= 1 << bit % 8
        (file if container == "folder" else file.with_suffix(".bvp")).write_bytes(data)

    mounted = mount(tmp_path / "flipped")
    wrong, opened = [], 0
    for bit in bits:
        if (mounted / f"{bit}/error.txt").exists():
            continue
        opened += 1
        # Only voxels may fail once the asset is open.
        for view, expected in zip(views, right, strict=True):
            if contents(mounted / f"{bit}/{view}") not in (
                expected,
                None if view.endswith("raw") else expected,
            ):
                wrong.append((bit, view))
    assert wrong == []
    assert 0 < opened < len(bits) / 2


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: json.dumps(json.loads(text), indent="\t"),
        lambda text: " " * 9 + json.dumps(json.loads(text), indent=3),
    ],
)
def test_white_space_is_no_damage_and_hides_none(pack, resave):
    manifest = pack("folder", block="1x1x1") / "manifest.json"
    text = resave(manifest.read_text())
    manifest.write_text(text)
    assert run("cat", manifest).stdout == VOXELS.tobytes()
    manifest.write_text(text.replace("12.5", "13.5"))
    assert "damaged" in run("info", manifest, status=1).stderr


def moved_to_the_end(text):
    first, *others = json.loads(text).items()
    return json.dumps(dict([*others, first]))


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text,
        moved_to_the_end,
        lambda text: '{"note":1,' + text[1:],
        lambda text: re.sub('Checksum":"[0-9a-f]*"', 'Checksum":""', text),
        lambda text: re.sub('Checksum":"[0-9a-f]*"', 'Checksum":null', text),
    ],
)
def test_an_edited_manifest_opens_once_the_advice_is_taken(pack, edit):
    manifest = pack("folder") / "manifest.json"
    manifest.write_text(edit(manifest.read_text().replace("left ct", "right ct")))
    assert ADVICE.format("BVPFS_manifestChecksum") in run("info", manifest, status=1).stderr
    edited = json.loads(manifest.read_text())
    del edited["BVPFS_manifestChecksum"]
    manifest.write_text(json.dumps(edited))
    assert run("cat", manifest, "--modality", "right ct").stdout == VOXELS.tobytes()


@pytest.mark.parametrize("moved", [False, True])
def test_an_edited_saf_index_opens_once_the_advice_is_taken(pack, moved):
    asset = pack("saf")
    data = asset.read_bytes().replace(b"application/json", b"application/JSON")
    entry = re.search(rb'"BVPFS_indexChecksum":"\w+",', data)[0]
    if moved:
        data = data.replace(entry + b'"path":"manifest.json",', b'"path":"manifest.json",' + entry)
    asset.write_bytes(data)
    assert ADVICE.format("BVPFS_indexChecksum") in run("info", asset, status=1).stderr
    asset.write_bytes(data.replace(entry, b" " * len(entry)))
    assert run("cat", asset).stdout == VOXELS.tobytes()


def test_an_edited_zip_directory_opens_once_the_advice_is_taken(tmp_path, pack):
    asset = pack("zip")
    data = bytearray(asset.read_bytes())
    data[data.rindex(b"PK\1\2") + 12] ^= 1  # a member's time
    asset.write_bytes(data)
    assert "on purpose, unzip it" in run("info", asset, status=1).stderr
    shutil.unpack_archive(asset, tmp_path / "unzipped", "zip")
    assert run("cat", tmp_path / "unzipped").stdout == VOXELS.tobytes()


def test_a_zip_opens_after_tools_have_added_to_it(tmp_path, pack):
    need(shutil.which("zip") and shutil.which("unzip"), "needs zip and unzip")
    asset = pack("zip").rename(tmp_path / "a.zip")
    subprocess.run(["unzip", "-q", asset, "manifest.json"], cwd=tmp_path, check=True)
    edited = json.loads((tmp_path / "manifest.json").read_text().replace("left ct", "right ct"))
    del edited["BVPFS_manifestChecksum"]
    (tmp_path / "manifest.json").write_text(json.dumps(edited))

    for name, modality in [("in.nrrd", "left ct"), ("manifest.json", "right ct")]:
        copy = shutil.copy(asset, tmp_path / "copy.zip")
        subprocess.run(["zip", "-qu", copy, name], cwd=tmp_path, check=True)
        assert run("cat", copy, "--modality", modality).stdout == VOXELS.tobytes()
    with zipfile.ZipFile(asset, "a") as archive:
        archive.writestr("README", "A scan.")
    assert run("cat", asset).stdout == VOXELS.tobytes()
