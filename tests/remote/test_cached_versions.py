"""The disk cache never mixes two versions of a source, and keeps what was warmed."""

import errno
import glob
import os
import time

import pytest
from support.program import run
from support.reading import errno_of_opening, opened, read_or_errno
from support.servers import CONTAINERS, RAW, Response, publish, publish_packed


def replace_blocks(site, keeps_dates):
    new = publish(site / "new", seed=1)
    for block in (site / "new/blocks").iterdir():
        if keeps_dates:
            os.utime(block, (1e9, 1e9))
        block.replace(site / "a/blocks" / block.name)
    return new


@pytest.mark.parametrize("keeps_dates", [False, True])
@pytest.mark.parametrize("first", ["cat", "warm"])
def test_blocks_replaced_under_the_same_manifest(web, site, first, keeps_dates):
    publish(site / "a")
    url = f"{web.url}/a"
    run(first, url, "--region", ":,:,:32")
    new = replace_blocks(site, keeps_dates)
    assert run("cat", url).stdout == new.tobytes()
    run("warm", url)
    assert run("cat", url, "--offline").stdout == new.tobytes()


def test_offline_does_not_mix_what_two_runs_fetched(web, site):
    publish(site / "a")
    run("cat", f"{web.url}/a", "--region", ":,:,:32")
    time.sleep(1.1)
    new = replace_blocks(site, False)
    assert run("cat", f"{web.url}/a", "--region", ":,:,32:").stdout == new[32:].tobytes()
    assert run("cat", f"{web.url}/a", "--offline", status=1).stdout == b""


def test_blocks_replaced_under_a_mount_with_their_old_dates(web, site, mount):
    old = publish(site / "a")
    with opened(mount(f"{web.url}/a", "--no-prefetch") / RAW) as file:
        assert read_or_errno(file, 0, 4096) == old.tobytes()[:4096]
        replace_blocks(site, True)
        assert read_or_errno(file, old.size - 4096, 4096) == errno.ESTALE


def test_a_folder_with_checksums_costs_a_later_run_one_request(web, site):
    voxels = publish_packed(site / "a")
    run("cat", f"{web.url}/a/")
    before = len(web.requests)
    assert run("cat", f"{web.url}/a/").stdout == voxels.tobytes()
    assert len(web.requests) == before + 1


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("age", [0, 5])
def test_a_file_replaced_within_the_second_of_its_date(web, site, name, age):
    web.alter(lambda _, response: response.headers.update({"ETag": ""}))
    second = int(time.time()) - age
    for seed, region in enumerate([":,:,:32", ":,:,:"]):
        voxels = publish(site / name, seed=seed)
        for path in site.rglob("*"):
            os.utime(path, (second, second))
        assert voxels.tobytes().startswith(got := run("cat", f"{web.url}/{name}", "--region", region).stdout)
    assert len(got) == voxels.size


def test_a_date_that_has_settled_keeps_the_cache(web, site):
    web.alter(lambda _, response: response.headers.update({"ETag": ""}))
    voxels = publish(site / "a.saf")
    os.utime(site / "a.saf", (1e9, 1e9))
    for _ in range(2):
        assert run("cat", f"{web.url}/a.saf").stdout == voxels.tobytes()
    assert web.sent_twice() == 0


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_packed_asset_replaced_by_one_of_the_same_size(web, site, name):
    for seed in range(2):
        voxels = publish_packed(site / name, seed=seed)
        assert run("cat", f"{web.url}/{name}", "--region", f":,:,:{32 << seed}").stdout == (
            voxels[: 32 << seed].tobytes()
        )


def flip_on_the_way(web, part):
    def change(_, response):
        if response.file:
            with response.file as file:
                body = os.pread(file.fileno(), response.length, response.offset)
            return Response(
                response.status, response.headers, body.replace(part, bytes([part[0] ^ 1]) + part[1:])
            )

    web.alter(change)


@pytest.mark.parametrize("name", ["a.saf", "a"])
@pytest.mark.parametrize(("shape", "block"), [((64, 128, 128), "32x32x32"), ((80, 512, 512), "512x512x512")])
def test_warm_checks_what_it_stores(web, site, name, shape, block):
    voxels = publish_packed(site / name, shape, block=block)
    flip_on_the_way(web, voxels[40, 40, :16].tobytes())
    assert "checksum" in run("warm", f"{web.url}/{name}", status=1).stderr
    web.recover()
    run("warm", f"{web.url}/{name}")
    assert run("cat", f"{web.url}/{name}", "--offline").stdout == voxels.tobytes()


def test_a_large_raw_block_is_checked_at_every_read(web, site, mount):
    voxels = publish_packed(site / "a.saf", (80, 512, 512), block="512x512x512")
    mounted = mount(f"{web.url}/a.saf", "-o", "cache-size=64M,disk-cache=off,no-prefetch")
    with opened(mounted / RAW) as file:
        assert read_or_errno(file, 0, 4096) == voxels.tobytes()[:4096]
        flip_on_the_way(web, voxels[40, 0, :16].tobytes())
        assert read_or_errno(file, voxels[:40].size, 4096) == errno.EIO
        assert read_or_errno(file, voxels[:60].size, voxels[60].size) == voxels[60].tobytes()


@pytest.mark.parametrize("name", CONTAINERS)
def test_warmed_data_stays_until_it_is_deleted(web, site, mount, name):
    voxels = publish_packed(site / name)
    other = publish(site / "other.saf", (192, 256, 256))
    url = f"{web.url}/{name}"
    run("cat", url, "--region", ":,:,:1")  # what is already cached is kept too
    files = run("warm", url).stderr.split()[-1]

    for size in ("500K", "4M"):
        assert run("cat", f"{web.url}/other.saf", "--disk-cache-size", size).stdout == other.tobytes()
    run("info", url, "--type", "float64", status=1)
    assert run("cat", url, "--offline").stdout == voxels.tobytes()

    mounted = mount(url, "--offline")
    for path in glob.glob(files):
        os.unlink(path)
    assert errno_of_opening(mounted / RAW) == errno.EIO


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_warmed_version_stays_until_a_newer_one_is_warmed(web, site, cache, name):
    url = f"{web.url}/{name}"
    old = publish_packed(site / name)
    run("warm", url)
    new = publish_packed(site / name, seed=1)
    assert run("cat", url, "--region", ":,:,:32").stdout == new[:32].tobytes()
    result = run("cat", url, "--offline")
    assert result.stdout == old.tobytes() and "version that was warmed" in result.stderr

    assert "earlier version" in run("warm", url).stderr
    assert run("cat", url, "--offline").stdout == new.tobytes()
    assert sum(path.stat().st_size for path in cache.glob("*/*.kept")) < 1.2 * new.size


@pytest.mark.parametrize("name", ["b.saf", "b"])
def test_warm_refuses_what_does_not_fit_beside_other_warmed_data(web, site, cache, name):
    first = publish(site / "a.saf")
    publish(site / name, seed=1)
    limit = ["--disk-cache-size", "1800K"]
    run("warm", f"{web.url}/a.saf", *limit)
    kept = set(cache.glob("*/*.kept"))
    assert "--disk-cache-size" in run("warm", f"{web.url}/{name}", *limit, status=1).stderr
    assert set(cache.glob("*/*.kept")) == kept
    assert run("cat", f"{web.url}/a.saf", "--offline").stdout == first.tobytes()


def test_a_slice_of_a_giant_block_in_a_folder_is_warmed(web, site):
    voxels = publish(site / "a", (160, 512, 512), edge=512)
    options = [f"{web.url}/a", "--region", ":,:,100:101"]
    run("warm", *options)
    assert run("cat", *options, "--offline").stdout == voxels[100].tobytes()
    assert web.sent() < voxels.size / 2


@pytest.mark.parametrize("write", [publish, publish_packed])
def test_a_second_warm_spares_the_first_where_the_version_is_weak(web, site, write):
    web.alter(lambda _, response: response.headers.update({"ETag": "", "Last-Modified": ""}))
    voxels = write(site / "a.saf")
    url = f"{web.url}/a.saf"
    run("warm", url, "--region", ":,:,:32")
    run("warm", url, "--region", ":,:,32:", status=int(write is publish))
    assert run("cat", url, "--offline", "--region", ":,:,:32").stdout == voxels[:32].tobytes()
    run("warm", url)
    assert run("cat", url, "--offline").stdout == voxels.tobytes()


def test_a_damaged_edge_beside_a_warmed_block_is_mended(web, site):
    voxels = publish_packed(site / "a.saf", block="128x128x32")
    url = f"{web.url}/a.saf"
    flip_on_the_way(web, voxels[32, 0, :16].tobytes())
    run("warm", url, "--region", ":,:,:32")
    web.recover()
    assert run("cat", url).stdout == voxels.tobytes()
    run("warm", url)
    assert run("cat", url, "--offline").stdout == voxels.tobytes()


def test_a_new_version_that_does_not_fit_beside_the_old_is_refused_at_once(web, site):
    warm = ["warm", f"{web.url}/a.saf", "--disk-cache-size", "1800K"]
    publish(site / "a.saf")
    files = run(*warm).stderr.split()[-1]
    voxels = publish(site / "a.saf", seed=1)
    assert files in run(*warm, status=1).stderr and web.sent() < 1.5 * voxels.size
