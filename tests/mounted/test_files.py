"""What programs see in a mount."""

import errno
import fcntl
import json
import mmap
import os

import numpy as np
import pytest
from support.bvp import Asset, noise
from support.program import run
from support.sample import RAW

VOXELS = noise((37, 50, 61), np.uint16)
DATA = VOXELS.tobytes()


@pytest.fixture
def mounted(tmp_path, mount):
    return mount(Asset.of(VOXELS).write(tmp_path / "a.bvp"))


@pytest.fixture
def raw(mounted):
    with (mounted / RAW).open("rb", buffering=0) as file:
        yield file


def test_the_tree(mounted):
    assert sorted(os.listdir(mounted.path)) == [".bvpfs", "ct", "manifest.json"]
    assert json.loads((mounted / "manifest.json").read_text()) == Asset.of(VOXELS).manifest
    files = list((mounted / "ct/level0").iterdir())
    assert {file.suffix for file in files} == set(".raw .json .nhdr .mhd .nii .mnc .mrc .npy .tif".split())
    assert [file.stat().st_size for file in files] == [len(file.read_bytes()) for file in files]
    assert not (mounted / "ct/level1").exists()


def test_read_and_pread(raw):
    assert b"".join(iter(lambda: raw.read(9999), b"")) == DATA
    for offset, size in np.random.default_rng(0).integers(len(DATA), size=(50, 2)):
        os.posix_fadvise(raw.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        assert os.pread(raw.fileno(), size, offset) == DATA[offset : offset + size]


@pytest.mark.parametrize("flags", [0, os.O_DIRECT])
def test_reads_anywhere_up_to_and_past_the_end(mounted, flags):
    file = os.open(mounted / RAW, os.O_RDONLY | flags)
    with mmap.mmap(-1, 1 << 17) as buffer:
        for offset in 0, 4096, 12345, len(DATA) - 1, len(DATA), len(DATA) + 1, 1 << 62:
            assert buffer[: os.preadv(file, [buffer], offset)] == DATA[offset : offset + len(buffer)]
    os.close(file)


@pytest.mark.parametrize("flags", [mmap.MAP_SHARED, mmap.MAP_PRIVATE])
def test_mmap(raw, flags):
    with mmap.mmap(raw.fileno(), 0, flags, mmap.PROT_READ) as view:
        assert view[-5000:] == DATA[-5000:]
        assert view[:] == DATA


def test_direct_io_keeps_nothing_in_the_kernel(tmp_path, mount):
    mounted = mount(Asset.of(VOXELS).write(tmp_path / "a.bvp"), "-o", "direct_io")
    assert [(mounted / RAW).read_bytes() for _ in range(2)] == [DATA, DATA]
    assert mounted.stats()["bytes_served"] == 2 * len(DATA)


@pytest.mark.parametrize("width", [1000, 2113, 5000])
def test_replies_of_many_lent_and_copied_runs(tmp_path, mount, width):
    voxels = noise((4, 300, width + 3))
    voxels.tofile(tmp_path / "wide.raw")
    shape = ["--dims", f"{width + 3}x300x4", "--type", "uint8", "--block", f"{width}x7x4"]
    run("pack", f"ct={tmp_path}/wide.raw", *shape, "-o", tmp_path / "a.bvp")
    mounted = mount(tmp_path / "a.bvp", "--direct-io")
    assert (mounted / RAW).read_bytes() == voxels.tobytes()
    assert (mounted / "ct/level0/volume.npy").read_bytes()[4096:] == voxels.tobytes()


def test_flock(mounted, raw):
    fcntl.flock(raw, fcntl.LOCK_SH)
    with (mounted / RAW).open("rb") as other:
        fcntl.flock(other, fcntl.LOCK_SH | fcntl.LOCK_NB)
        with pytest.raises(BlockingIOError):
            fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_nothing_can_be_changed(mounted):
    file, new = mounted / RAW, mounted / "new"
    for change, *arguments in [
        (open, file, "r+b"),
        (os.truncate, file, 0),
        (os.chmod, file, 0o777),
        (os.unlink, file),
        (os.rename, file, new),
        (open, new, "w"),
        (os.mkdir, new),
        (os.symlink, file, new),
    ]:
        with pytest.raises(OSError) as error:
            change(*arguments)
        assert error.value.errno == errno.EROFS, change


def test_folder_names_from_hostile_text(tmp_path, mount):
    folders = [
        ("možgani T1", "možgani T1"),
        ("../../etc", "_._.._etc"),
        ("", "modality2"),
        (".bvpfs", "_bvpfs"),
        ("manifest.json", "manifest.json_2"),
        ("a", "a"),
        ("a", "a_2"),
        ("a_2", "a_2_2"),
        ("b\0c\nd", "b c d"),
        ("x" + "é" * 500, "x" + "é" * 119),
    ]
    asset = Asset()
    for index, (name, _) in enumerate(folders):
        asset.modality(asset.leaf(np.full((1, 1, 1), index, np.uint8)), name)
    mounted = mount(asset.write(tmp_path / "a.bvp"))
    assert set(os.listdir(mounted.path)) == {".bvpfs", "manifest.json", *(folder for _, folder in folders)}
    for index, (name, folder) in enumerate(folders):
        assert (mounted / folder / "level0/volume.raw").read_bytes() == bytes([index])
        assert json.loads((mounted / folder / "level0/volume.json").read_text())["name"] == name


def test_frames_and_levels(mount, animation):
    source, levels = animation
    mounted = mount(source)
    for index, frames in enumerate(levels):
        level = mounted / f"beat/level{index}"
        assert (level / "volume.raw").read_bytes() == frames.tobytes()
        assert sorted(os.listdir(level / "frames")) == ["0000", "0001", "0002"]
        for number, frame in enumerate(frames):
            assert (level / f"frames/{number:04}/volume.raw").read_bytes() == frame.tobytes()
            assert np.array_equal(np.load(level / f"frames/{number:04}/volume.npy"), frame)


def test_statistics(mounted, tmp_path):
    before = mounted.stats()
    assert [before[key] for key in ("bytes_served", "bytes_decoded", "read_errors")] == [0, 0, 0]
    assert (mounted / RAW).read_bytes() == DATA
    stats = json.loads(run("stats", mounted.path, "--json").stdout)
    assert stats["bytes_served"] == stats["bytes_decoded"] == len(DATA)
    assert stats["bytes_fetched"] - before["bytes_fetched"] >= len(DATA)
    assert stats["requests"] > before["requests"]
    assert len(DATA) <= stats["cache_bytes"] <= stats["cache_limit"]
    assert 0 < stats["latency_us"]["p50"] <= stats["latency_us"]["p99"]
    assert [(one["path"], one["chunk_shape"][:2]) for one in stats["volumes"]] == [("ct/level0", [16, 16])]
    table = run("stats", mounted.path).stdout.decode()
    assert "errors    0\n" in table and " in ct/level0" in table
    assert "not a bvpfs mount" in run("stats", tmp_path, status=1).stderr
