"""What a mount says of reads that fail, and what it takes for a change of its source."""

import errno
import mmap
import os
import shutil

import pytest
from support.program import run
from support.reading import errno_of_opening, opened, read_or_errno
from support.servers import CONTAINERS, RAW, publish, publish_packed


def damage(path, part):
    """Flips a bit through a mapping that was written to before, which moves none of the file's times."""
    with path.open("r+b") as file:
        view = mmap.mmap(file.fileno(), 0)
    at = view.find(part)
    view[at] = part[0]

    def flip():
        view[at] ^= 1

    return flip


@pytest.mark.parametrize("flags", [0, os.O_DIRECT])
def test_close_stats_and_unmount_report_a_failed_read(tmp_path, mount, flags):
    voxels = publish_packed(tmp_path / "a.bvp", block="128x128x1")
    damage(tmp_path / "a.bvp", voxels[40, 0].tobytes())()
    mounted = mount(tmp_path / "a.bvp")

    # Readahead runs into the damage, but this reader does not.
    innocent = os.open(mounted / "ct/level0/volume.npy", os.O_RDONLY)
    for first in range(0, 40, 3):
        os.posix_fadvise(innocent, 0, 0, os.POSIX_FADV_DONTNEED)
        for page in range(first * 4, 40 * 4):
            os.pread(innocent, 4096, page * 4096)
    failing = os.open(mounted / RAW, os.O_RDONLY | flags)
    assert read_or_errno(failing, voxels[:40].size, 8192) == errno.EIO
    with pytest.raises(OSError):
        os.close(failing)
    os.close(innocent)

    assert mounted.stats()["failed_files"] == [RAW]
    assert f"failed    {RAW}\n".encode() in run("stats", mounted.path).stdout
    assert RAW in run("unmount", mounted.path).stderr


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("action", ["chmod", "mv", "ln", "touch"])
def test_checksums_outvote_a_files_times(tmp_path, mount, name, action):
    source = tmp_path / name
    voxels = publish_packed(source)
    mounted = mount(source)
    files = [path for path in [source, *source.rglob("*")] if path.is_file()]
    for index, path in enumerate(files):
        match action:
            case "chmod":
                path.chmod(0o400)
            case "ln":
                os.link(path, tmp_path / f"backup{index}")
            case "touch":
                os.utime(path, (1e9, 1e9))
    if action == "mv":
        source.rename(tmp_path / "moved")
    assert (mounted / RAW).read_bytes() == voxels.tobytes()
    assert (mounted / "manifest.json").read_bytes().startswith(b"{")


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("write", [publish, publish_packed])
def test_a_rewrite_that_hides_its_time_fails_the_open(tmp_path, mount, name, write):
    source, other = tmp_path / name, tmp_path / f"other-{name}"
    write(source)
    write(other, seed=1)
    mounted = mount(source)
    with opened(mounted / RAW) as file:
        for path in [path for path in [other, *other.rglob("*")] if path.is_file()]:
            target = source / path.relative_to(other)
            before = target.stat()
            shutil.copyfile(path, target)
            os.utime(target, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert errno_of_opening(mounted / "ct/level0/volume.nii") == errno.ESTALE
        assert read_or_errno(file, 0, 4096) == errno.ESTALE


@pytest.mark.parametrize("name", ["a.saf", "a.zip"])
def test_a_large_raw_block_is_checked_at_every_read(tmp_path, mount, name):
    voxels = publish_packed(tmp_path / name, (80, 512, 512), block="512x512x512")
    flip = damage(tmp_path / name, voxels[40, 0].tobytes())
    with opened(mount(tmp_path / name, "--cache-size", "64M") / RAW) as file:
        assert read_or_errno(file, 0, 4096) == voxels.tobytes()[:4096]
        flip()
        assert read_or_errno(file, voxels[:40].size, 4096) in (errno.EIO, errno.ESTALE)
        assert read_or_errno(file, voxels[:60].size + 5, 70_000) == voxels[60].tobytes()[5:70_005]
