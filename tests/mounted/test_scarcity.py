"""A machine that is short of memory or disk, or unlike this one."""

import errno
import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.bvp import Asset, noise
from support.program import run
from support.reading import opened, read_or_errno
from support.servers import RAW, Web, publish_packed
from support.usage import MIB, status_number


def giants(count):
    """Blocks of 20 MiB, one behind the other."""
    voxels = np.repeat(noise((count * 80, 512, 8)), 64, axis=2)
    asset = Asset()
    placed = [((0, 0, 80 * index), asset.leaf(part)) for index, part in enumerate(np.split(voxels, count))]
    return asset.modality(asset.parent(voxels.shape[::-1], placed)), voxels


def test_a_giant_block_is_refused_rather_than_fill_the_disk(tmp_path, small_disk, mount):
    disk = small_disk("16m")
    source = giants(1)[0].write(tmp_path / "a.saf")
    mounted = mount(source, "--cache-size", "64M", env={**os.environ, "TMPDIR": disk})
    with opened(mounted / RAW) as file:
        assert read_or_errno(file, 0, 4096) == errno.EIO
    assert "$TMPDIR" in mounted.log()
    assert os.statvfs(disk).f_bavail == os.statvfs(disk).f_blocks


def test_giant_blocks_take_turns_on_a_small_disk(tmp_path, small_disk):
    asset, voxels = giants(4)
    environment = {**os.environ, "TMPDIR": small_disk("50m")}
    assert run("cat", asset.write(tmp_path / "a.saf"), "--cache-size", "64M", env=environment).stdout == (
        voxels.tobytes()
    )


def test_a_damaged_giant_block_is_not_decoded_for_every_read(tmp_path, mount):
    asset, voxels = giants(1)
    asset.members["blocks/0"] = asset.members["blocks/0"][:-1000]
    mounted = mount(asset.write(tmp_path / "a.saf"), "--cache-size", "64M")
    with opened(mounted / RAW) as file:
        assert {read_or_errno(file, index * MIB, 4096) for index in range(10)} == {errno.EIO}
    assert mounted.stats()["bytes_decoded"] <= 2 * voxels.size


def test_a_whole_download_is_refused_rather_than_fill_the_disk(tmp_path, small_disk):
    publish_packed(tmp_path / "a.saf")
    with Web(tmp_path) as web:
        web.ignore_ranges()
        environment = {**os.environ, "TMPDIR": small_disk("512k")}
        assert "$TMPDIR" in run("info", f"{web.url}/a.saf", env=environment, status=1).stderr


def read_all_or_errors(path, voxels):
    """Returns how many reads failed. In another process, so that one with no answer shows as a timeout."""
    command = ["dd", f"if={path}", "iflag=direct", "bs=256K", "conv=noerror,sync", "status=none"]
    found = np.frombuffer(subprocess.run(command, capture_output=True, timeout=60).stdout, np.uint8)
    pieces = list(zip(found.reshape(-1, 256 << 10), voxels.reshape(-1, 256 << 10), strict=True))
    assert all((got == right).all() or not got.any() for got, right in pieces)  # dd writes zeros for an error
    return sum(not got.any() for got, _ in pieces)


@pytest.mark.own_allocator
@pytest.mark.parametrize("is_remote", [False, True])
def test_every_read_is_answered_while_allocations_fail(tmp_path, mount, with_faults, is_remote):
    voxels = publish_packed(tmp_path / "a.saf", (256, 256, 256), block="16x16x16")
    flag = tmp_path / "failing"
    with Web(tmp_path) as web:
        source = f"{web.url}/a.saf" if is_remote else tmp_path / "a.saf"
        mounted = mount(source, "--cache-size", "4M", env=with_faults(FAIL_WHILE=flag))
        flag.touch()
        assert read_all_or_errors(mounted / RAW, voxels) < 64
        flag.unlink()
        assert read_all_or_errors(mounted / RAW, voxels) == 0


@pytest.mark.own_allocator
@pytest.mark.parametrize("spare_mib", [0, 24])
def test_a_mount_outlives_a_limit_on_its_memory(tmp_path, mount, spare_mib):
    voxels = publish_packed(tmp_path / "a.saf", (256, 512, 512), block="16x16x16")
    mounted = mount(tmp_path / "a.saf")
    pid = mounted.process.pid
    limit = status_number(pid, "VmData") * 1024 + spare_mib * MIB
    resource.prlimit(pid, resource.RLIMIT_DATA, (limit, resource.RLIM_INFINITY))
    failures = read_all_or_errors(mounted / RAW, voxels)
    assert spare_mib == 0 or failures == 0
    resource.prlimit(pid, resource.RLIMIT_DATA, (resource.RLIM_INFINITY,) * 2)
    assert read_all_or_errors(mounted / RAW, voxels) == 0


@pytest.mark.own_allocator
@pytest.mark.parametrize(("page_kib", "readahead_kib"), [(4, 32), (64, 128)])
def test_a_remote_mounts_readahead_is_several_pages(tmp_path, mount, with_faults, page_kib, readahead_kib):
    publish_packed(tmp_path / "a.saf")
    with Web(tmp_path) as web:
        mounted = mount(f"{web.url}/a.saf", env=with_faults(PAGE_BYTES=str(page_kib << 10)))
    device = mounted.path.stat().st_dev
    setting = Path(f"/sys/class/bdi/{os.major(device)}:{os.minor(device)}/read_ahead_kb")
    assert int(setting.read_text()) == readahead_kib
