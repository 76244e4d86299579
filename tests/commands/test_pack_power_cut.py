"""What `bvpfs pack` has reported as written survives a power cut."""

import contextlib
import os
import shutil
import subprocess

import pytest
from support.program import BVPFS, need, run

VOXELS = os.urandom(256 * 256 * 80)
RAW = ["-", "--dims", "256x256x80", "--type", "uint8", "--fast"]


@contextlib.contextmanager
def mounted(image):
    """The journal is not committed unless a program asks for it."""
    folder = image.with_suffix("")
    folder.mkdir()
    result = subprocess.run(
        ["mount", "-o", "loop,commit=600", image, folder], capture_output=True, check=False
    )
    need(result.returncode == 0, f"cannot mount a loop device: {result.stderr}")
    try:
        yield folder
    finally:
        subprocess.run(["umount", folder], check=True)


@pytest.mark.parametrize("container", ["saf", "zip", "folder"])
@pytest.mark.parametrize("case", ["new", "replaced", "in a drop box"])
def test_a_power_cut_right_after_success(tmp_path, container, case):
    need(os.geteuid() == 0 and shutil.which("mkfs.ext4"), "needs root and mkfs.ext4")
    subprocess.run(
        ["mkfs.ext4", "-q", "-b4096", tmp_path / "disk.img", "48M"], check=True, capture_output=True
    )
    with mounted(tmp_path / "disk.img") as disk:
        command = [BVPFS, "pack", *RAW, "--format", container, "--force", "-o", disk / "out"]
        if case == "replaced":
            subprocess.run(command, input=bytes(len(VOXELS)), check=True)
        if case == "in a drop box":
            disk.chmod(0o333)
            command = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", *command]
        subprocess.run(command, input=VOXELS, check=True)
        # The image has just what has reached the device.
        shutil.copy(tmp_path / "disk.img", tmp_path / "after.img")
    with mounted(tmp_path / "after.img") as disk:
        assert run("cat", disk / "out").stdout == VOXELS
        run("verify", disk / "out")
