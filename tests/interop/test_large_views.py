"""Volumes past the limits of 16-bit and 32-bit numbers. They are nearly all holes, and so cheap."""

import json

import imaging
import numpy as np
import pytest
from imaging import command, module
from support.program import run
from volumes import Volume, facts_of, noise, pack_volumes

CORNER = noise("int16", (2, 3, 4))


def sparse_asset(folder, size):
    """An int16 volume that has CORNER at its far end."""
    folder.mkdir()
    (folder / "corner.raw").write_bytes(CORNER.tobytes())
    mono = {
        "family": "mono",
        "count": 1,
        "size": 2,
        "type": "i",
        "microblockSize": 2,
        "microblockDimensions": [1, 1, 1],
    }
    corner = {"dimensions": CORNER.shape[::-1], "format": 0, "data": "corner.raw", "encoding": "raw"}
    position = np.subtract(size, CORNER.shape[::-1]).tolist()
    root = {"dimensions": size, "format": 0, "placements": [{"position": position, "block": 1}]}
    modality = {"name": "big", "block": 0, "voxelSize": [1, 2, 3]}
    manifest = {
        "asset": {"version": "1.0"},
        "formats": [mono],
        "modalities": [modality],
        "blocks": [root, corner],
    }
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


@pytest.mark.parametrize("size", [(2050, 1030, 1100), (40000, 300, 200)], ids=["plain", "long-axis"])
def test_last_voxels_past_4_gib(tmp_path, mount, size):
    folder = mount(sparse_asset(tmp_path / "asset", size)) / "big/level0"
    assert (folder / "volume.raw").stat().st_size > 4 << 30 and not facts_of(folder)["absent_views"]
    nifti = module("nibabel").load(folder / "volume.nii")
    assert nifti.header["sizeof_hdr"] == (540 if size[0] > 32767 else 348)
    assert nifti.shape == size and np.array_equal(nifti.dataobj[-4:, -3:, -2:].T, CORNER)
    with module("mrcfile").mmap(folder / "volume.mrc") as mrc:
        for array in (
            mrc.data,
            np.load(folder / "volume.npy", mmap_mode="r"),
            module("tifffile").memmap(folder / "volume.tif", mode="r"),
            module("nibabel").load(folder / "volume.mnc").dataobj,
        ):
            assert array.shape == size[::-1] and np.array_equal(array[-2:, -3:, -4:], CORNER)
    start = ",".join(map(str, np.subtract(size[::-1], CORNER.shape)))
    data = command("mincextract", "-double", "-start", start, "-count", "2,3,4", folder / "volume.mnc")
    assert np.frombuffer(data).tolist() == CORNER.ravel().tolist()


def test_a_petabyte_lists_and_has_headers(tmp_path, mount):
    size = (1 << 15, 1 << 14, 1 << 20)
    folder = mount(sparse_asset(tmp_path / "asset", size)) / "big/level0"
    for view in "nii", "mnc", "mrc", "npy", "tif":
        with open(folder / f"volume.{view}", "rb", buffering=0) as file:
            assert any(file.read(4096))
            assert file.seek(-8, 2) > 1 << 50 and file.read() == CORNER[-1, -1].tobytes()
    assert module("nibabel").load(folder / "volume.mnc").shape == size[::-1]


def test_every_tool_reads_a_long_axis(tmp_path, mount):
    volume = Volume(noise("int16", (1, 2, 2, 33000, 1)))
    folder = mount(pack_volumes({"long": volume}, tmp_path, "--levels=1")) / "long/level0"
    pairs = (
        (imaging.teem, "nhdr"),
        (imaging.nibabel, "nii"),
        (imaging.vtk, "nii"),
        (imaging.minc_tools, "mnc"),
    )
    for tool, view in (*pairs, (imaging.mrcfile, "mrc"), (imaging.tifffile, "tif"), (imaging.vtk, "mhd")):
        (reading,) = tool([folder / f"volume.{view}"])
        assert np.array_equal(reading.values.squeeze(), volume.values.squeeze()), view
    run("pack", folder / "volume.nii", "-o", tmp_path / "again.bvp")
    assert run("cat", tmp_path / "again.bvp").stdout == volume.values.tobytes()
