"""`bvpfs pack` never destroys what it reads, and never packs a mixture of two versions of it."""

import gzip
import os
import subprocess
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
import tifffile
from support.bvp import Asset, noise
from support.program import BVPFS, run

VOXELS = noise((2, 4, 8))
RAW = "--dims 8x4x2 --type uint8"
NHDR = "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 8 4 2\nencoding: raw\ndata file: "

# An input with its options, and a file that is read for it. Standard input is x.raw.
READS = [
    ("x.npy", "x.npy"),
    ("link.npy", "x.npy"),
    ("x.npy", "link.npy"),
    (f"x.raw {RAW}", "x.raw"),
    (f"- {RAW}", "x.raw"),
    ("one.nhdr", "one.nhdr"),
    ("one.nhdr", "x.raw"),
    ("list.nhdr", "z1.raw"),
    ("numbered.mhd", "z1.raw"),
    ("pair.hdr", "pair.img"),
    ("packed.hdr", "packed.img.gz"),
    ("slices", "slices/1.tif"),
    ("x.npy --labels x=names.txt", "names.txt"),
]


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", VOXELS)
    Path("link.npy").symlink_to("x.npy")
    VOXELS.tofile("x.raw")
    os.mkdir("slices")
    for z, plane in enumerate(VOXELS):
        plane.tofile(f"z{z}.raw")
        tifffile.imwrite(f"slices/{z}.tif", plane)
    Path("one.nhdr").write_text(NHDR + "x.raw\n")
    Path("list.nhdr").write_text(NHDR + "LIST\nz0.raw\nz1.raw\n")
    Path("numbered.mhd").write_text(
        "NDims = 3\nDimSize = 8 4 2\nElementType = MET_UCHAR\nElementDataFile = z%d.raw 0 1 1\n"
    )
    nibabel.Nifti1Pair(VOXELS.T, np.eye(4)).to_filename("pair.hdr")
    Path("packed.hdr").write_bytes(Path("pair.hdr").read_bytes())
    Path("packed.img.gz").write_bytes(gzip.compress(Path("pair.img").read_bytes()))
    Path("names.txt").write_text("1 Cortex\n")


def all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(words, output):
    before = all_files()
    with open("x.raw", "rb") as stdin:
        error = run("pack", *words.split(), "-o", output, "--force", stdin=stdin, status=1).stderr
    assert "would destroy an input" in error and all_files() == before


@pytest.mark.parametrize(("words", "file"), READS)
def test_the_output_may_not_be_a_file_that_is_read(words, file):
    assert_refused(words, file)


@pytest.mark.parametrize("source", ["asset/b/0", "linked", "-"])
def test_the_output_may_not_hold_a_file_that_is_read(source):
    run("pack", "x.npy", "--codec", "raw", "-o", "asset/")
    Path("linked").symlink_to("asset/b/0")
    os.remove("x.raw")
    Path("x.raw").symlink_to("asset/b/0")
    assert_refused(f"{source} {RAW}", "asset")


@pytest.mark.parametrize("source", ["asset", "asset/manifest.json"])
def test_an_asset_replaces_itself_only_as_a_whole(source):
    run("pack", "x.npy", "-o", "asset/")
    assert_refused(source, "asset/manifest.json")
    assert_refused(source, "asset/b/0")
    for output in ["asset", "asset/beside.bvp", "asset/beside.bvp"]:
        run("pack", source, "-o", output, "--force")
        assert run("cat", output).stdout == VOXELS.tobytes()


@pytest.mark.parametrize("name", ["borrower", "borrower.saf"])
@pytest.mark.parametrize("url", ["{}/asset/b/0", "file://localhost{}/asset/b/%30"])
def test_the_output_may_not_hold_the_data_of_another_asset(tmp_path, name, url):
    run("pack", "x.npy", "--codec", "raw", "-o", "asset/")
    borrower = Asset.of(VOXELS, encoding="raw")
    borrower.blocks[0]["data"] = url.format(tmp_path)
    borrower.write(tmp_path / name)
    assert_refused(f"{name} --trust asset", "asset")


def pack_during(change, words):
    """Calls `change` after `words` have been read, while pack waits for the end of a further input."""
    os.mkfifo("last")
    last = ["last=last", "--dims", "last=1024x1024x1", "--type", "last=uint8"]
    with (
        open("x.raw", "rb") as stdin,
        subprocess.Popen(
            [BVPFS, "pack", *words.split(), *last, "-o", "out"],
            stdin=stdin,
            stderr=subprocess.PIPE,
            text=True,
        ) as process,
    ):
        with open("last", "wb") as pipe:
            pipe.write(bytes(1 << 20))  # more than a pipe holds
            pipe.flush()
            change()
        return process.communicate(timeout=30)[1], process.returncode


@pytest.mark.parametrize(("words", "file"), READS)
def test_a_file_that_is_written_to_meanwhile_is_an_error(words, file):
    def change():
        before = os.stat(file)
        with open(file, "r+b") as stream:
            stream.write(b"?")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))  # as rsync --inplace does

    error, status = pack_during(change, words)
    assert status == 1 and "changed while" in error and not os.path.exists("out")


def test_a_file_that_is_replaced_meanwhile_is_an_error():
    error, status = pack_during(lambda: os.replace("z0.raw", "z1.raw"), "list.nhdr")
    assert status == 1 and "changed while" in error and not os.path.exists("out")


def test_other_files_may_change_meanwhile():
    assert pack_during(Path("slices/notes.txt").touch, "slices")[1] == 0
    assert run("cat", "out").stdout == VOXELS.tobytes()


def test_a_folder_that_gains_a_slice_meanwhile_is_an_error():
    command = [BVPFS, "pack", "-", "slices", "--dims", "1024x1024x1", "--type", "uint8", "-o", "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(bytes(1 << 20))
        process.stdin.flush()
        tifffile.imwrite("slices/2.tif", VOXELS[0])
        assert b"changed while" in process.communicate(timeout=30)[1]
    assert process.returncode == 1 and not os.path.exists("out")


@pytest.mark.parametrize("way", ["storage", "link", "virtual"])
def test_a_minc_file_may_not_lead_to_other_files(way):
    with h5py.File("other.h5", "w") as other:
        other["image"] = VOXELS
        other["image"].attrs["dimorder"] = np.bytes_("zspace,yspace,xspace")
    with h5py.File("x.mnc", "w") as file:
        file.create_group("minc-2.0/dimensions")
        level = file.create_group("minc-2.0/image/0")
        if way == "link":
            level["image"] = h5py.ExternalLink("other.h5", "image")
        elif way == "storage":
            level.create_dataset("image", VOXELS.shape, "u1", external="x.raw")
        else:
            layout = h5py.VirtualLayout(VOXELS.shape, "u1")
            layout[:] = h5py.VirtualSource("other.h5", "image", VOXELS.shape)
            level.create_virtual_dataset("image", layout)
        level["image"].attrs["dimorder"] = np.bytes_("zspace,yspace,xspace")
    assert "kept in another file" in run("pack", "x.mnc", "-o", "out", status=1).stderr
