"""The output of `bvpfs pack` appears whole or not at all, and costs the user nothing that was there."""

import os
import resource
import signal
import subprocess

import numpy as np
import pytest
from support.bvp import Asset
from support.program import BVPFS, run

VOXELS = os.urandom(64**3)
RAW = ["-", "--dims", "64x64x64", "--type", "uint8"]
each_container = pytest.mark.parametrize("container", ["saf", "zip", "folder"])


@pytest.fixture
def out(tmp_path):
    """A name in a folder of its own."""
    (tmp_path / "work").mkdir()
    return tmp_path / "work/out"


def beside(out):
    return sorted(os.listdir(out.parent))


@each_container
@pytest.mark.parametrize("old", ["saf", "folder"])
def test_only_force_replaces_and_only_on_success(out, old, container):
    run("pack", *RAW, "-o", out, "--format", old, input=VOXELS)
    again = ["pack", *RAW, "-o", out, "--format", container]
    assert "--force" in run(*again, input=VOXELS[::-1], status=1).stderr
    run(*again, "--force", input=VOXELS[:-1], status=1)
    assert run("cat", out).stdout == VOXELS and beside(out) == ["out"]
    run(*again, "--force", input=VOXELS[::-1])
    assert run("cat", out).stdout == VOXELS[::-1] and beside(out) == ["out"]


@each_container
def test_an_asset_can_replace_itself(out, container):
    run("pack", *RAW, "-o", out, "--format", container, input=VOXELS)
    run("pack", out, "-o", out, "--format", container, "--force", "--block", "9x9x9")
    assert run("cat", out).stdout == VOXELS and beside(out) == ["out"]


@pytest.mark.parametrize("other", ["thesis.tex", "b/thesis.tex"])
def test_force_spares_a_folder_that_holds_other_things(out, other):
    run("pack", *RAW, "-o", f"{out}/", input=VOXELS)
    (out / other).write_text("mine")
    assert "other things" in run("pack", *RAW, "-o", out, "--force", input=VOXELS, status=1).stderr
    assert (out / other).read_text() == "mine"


@each_container
def test_a_private_output_stays_private(out, container):
    out.touch(0o600)
    run("pack", *RAW, "-o", out, "--format", container, "--force", input=VOXELS, umask=0o022)
    assert out.stat().st_mode & 0o077 == 0


def test_force_spares_a_special_file(out):
    os.mkfifo(out)
    assert "regular file" in run("pack", *RAW, "-o", out, "--force", input=VOXELS, status=1).stderr
    assert out.is_fifo()


def start_packing(out, container):
    """Returns a process that has written blocks, and waits for its last slice."""
    words = ["pack", "-", "--dims", "1024x1024x13", "--type", "uint8", "--block", "256x256x2", "--fast"]
    process = subprocess.Popen(
        [BVPFS, *words, "--format", container, "-o", out],
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    process.stdin.write(os.urandom(12 << 20))
    process.stdin.flush()
    assert not out.exists()
    return process


@each_container
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing(out, container, number):
    with start_packing(out, container) as process:
        process.send_signal(number)
        assert process.wait(20) == -number
    assert beside(out) == []


@each_container
def test_a_file_that_appears_meanwhile_is_kept(out, container):
    with start_packing(out, container) as process:
        out.write_text("mine")
        process.communicate(bytes(1 << 20))
    assert process.returncode == 1 and out.read_text() == "mine" and beside(out) == ["out"]


@each_container
def test_running_out_of_room_leaves_nothing(out, container):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    error = run(
        "pack", *RAW, "-o", out, "--format", container, input=VOXELS, preexec_fn=limit, status=1
    ).stderr
    assert f"{out}: File too large" in error and beside(out) == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--levels 0", "--levels"),
        ("--codec gzip", "--codec"),
        ("--block 8x8", "--block"),
        ("--block 8x0x8", "--block"),
        ("--spacing 1,-1,1", "--spacing"),
        ("--spacing 1,inf,1", "--spacing"),
        ("--frames 0", "--frames"),
        ("--labels mask", "no modality is named 'mask'"),
        ("--type mask=int16", "no input is given as mask="),
        ("--type int16", "given twice"),
        ("-", "only one of the inputs"),
        ("--frames 1000 --block 1x1x1", "larger --block"),
    ],
)
def test_wrong_usage_is_named(out, words, message):
    assert message in run("pack", *RAW, *words.split(), "-o", out, input=VOXELS, status=2).stderr
    assert beside(out) == []


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("--dims 1024x1024x300 --block 1024x1024x300 --codec zstd", 2, "256.0 MiB"),
        ("--dims 1024x1024x17 --block 1024x1024x17 --frames 2 --differential", 2, "16.0 MiB"),
        ("--dims 2x2x2 --spacing 1e308,1,1", 1, "spacing"),
        ("--dims 2x2x2 --frames 100001", 1, "100000"),
        ("--dims 4000000x4000000x2", 1, "memory"),
    ],
)
def test_limits_are_refused_before_any_voxel_is_read(out, words, status, message):
    assert (
        message
        in run("pack", "-", "--type", "uint8", *words.split(), "-o", out, input=b"", status=status).stderr
    )


def test_a_voxel_may_be_as_large_as_the_reader_allows(tmp_path, out):
    np.save(tmp_path / "over.npy", np.ones((1, 1, 2, 2, 16385), "<f4"))
    assert "limit of 65536" in run("pack", tmp_path / "over.npy", "-o", out, status=1).stderr
    assert beside(out) == []
    np.save(tmp_path / "most.npy", voxels := np.ones((1, 1, 2, 2, 16384), "<f4"))
    run("pack", tmp_path / "most.npy", "-o", out)
    assert run("cat", out).stdout == voxels.tobytes()


def test_an_asset_that_the_reader_would_refuse_is_not_published(tmp_path, out):
    """A description counts once for each level, so this one is too long only when levels are added."""
    asset = Asset()
    asset.modality(asset.parent((1 << 22, 1, 1), []), description="x" * (48 << 20))
    error = run("pack", asset.write(tmp_path / "long.bvp"), "--levels", 23, "-o", out, status=1).stderr
    assert "would be unreadable" in error and "limit of 1.0 GiB" in error and beside(out) == []
