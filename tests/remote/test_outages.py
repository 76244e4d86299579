"""Programs that ignore a failed read do notice a failed open. So an open fails early, and a read waits."""

import errno
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.bvp import Asset, noise
from support.program import need, run, wait_until
from support.reading import errno_of_opening, opened, read_or_errno
from support.servers import CONTAINERS, RAW, Response, Web, publish, publish_packed

VIEWS = ["raw", "nii", "npy", "tif", "mnc"]
ASKS_AGAIN_SECONDS = 1.1


@pytest.mark.parametrize("name", CONTAINERS)
def test_offline_a_partly_cached_volume_opens_only_with_partial(web, site, mount, name):
    voxels = publish(site / name)
    url = f"{web.url}/{name}"
    run("warm", url, "--region", ":,:,:32")
    level = mount(url, "--offline") / "ct/level0"
    assert {errno_of_opening(level / f"volume.{view}") for view in VIEWS} == {errno.EIO}
    assert "dimensions" in (level / "volume.json").read_text()

    with opened(mount(url, "-o", "offline,partial") / RAW) as file:
        assert read_or_errno(file, 0, voxels.size // 2) == voxels[:32].tobytes()
        assert read_or_errno(file, voxels.size // 2, 4096) == errno.EIO
    run("warm", url)
    assert (level / "volume.raw").read_bytes() == voxels.tobytes()


def test_offline_a_frame_that_was_warmed_opens(web, site, mount):
    frames = noise((3, 32, 64, 64))
    layout = ["--dims", "64x64x32", "--type", "uint8", "--frames", 3]
    run("pack", "ct=-", *layout, "-o", site / "a.bvp", input=frames.tobytes())
    run("warm", f"{web.url}/a.bvp", "--frame", 1)
    mounted = mount(f"{web.url}/a.bvp", "--offline")
    assert (mounted / "ct/level0/frames/0001/volume.raw").read_bytes() == frames[1].tobytes()
    assert errno_of_opening(mounted / "ct/level0/frames/0002/volume.raw") == errno.EIO
    assert errno_of_opening(mounted / RAW) == errno.EIO
    assert "--partial" in mounted.log()


@pytest.mark.parametrize("name", CONTAINERS)
def test_an_open_during_an_outage_fails_unless_all_is_cached(web, site, mount, name):
    voxels = publish_packed(site / name)
    url = f"{web.url}/{name}"
    cached = mount(url, "--timeout", "0.5")
    uncached = mount(url, "--timeout", "0.5", "--disk-cache", "off")
    partial = mount(url, "--disk-cache", "off", "--partial")
    run("warm", url)
    web.respond = lambda request: Response(502)
    time.sleep(ASKS_AGAIN_SECONDS)

    assert errno_of_opening(uncached / RAW) == errno.EIO and "HTTP 502" in uncached.log()
    assert (cached / RAW).read_bytes() == voxels.tobytes()
    os.close(os.open(partial / RAW, os.O_RDONLY))
    web.recover()
    assert (uncached / RAW).read_bytes() == voxels.tobytes()


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("write", [publish, publish_packed])
def test_an_open_finds_that_the_source_was_replaced(web, site, mount, name, write):
    write(site / name)
    mounted = mount(f"{web.url}/{name}")
    write(site / name, seed=1)
    time.sleep(ASKS_AGAIN_SECONDS)
    assert {errno_of_opening(mounted / f"ct/level0/volume.{view}") for view in VIEWS} == {errno.ESTALE}


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_refusal_is_not_waited_out(web, site, mount, status):
    publish(site / "a.saf")
    mounted = mount(f"{web.url}/a.saf")
    with opened(mounted / RAW) as file:
        web.respond = lambda request: Response(status)
        assert read_or_errno(file, 500_000, 4096) == errno.EIO
    assert errno_of_opening(mounted / RAW) == errno.EIO
    assert mounted.stats()["retries"] == 0


def test_a_login_page_is_not_taken_for_a_change(web, site, mount):
    voxels = publish(site / "a.saf")
    mounted = mount(f"{web.url}/a.saf")
    with opened(mounted / RAW) as file:
        web.respond = lambda request: Response(200, {"Content-Type": "text/html"}, b"<p>Sign in")
        assert read_or_errno(file, 500_000, 4096) == errno.EIO
    web.recover()
    assert (mounted / RAW).read_bytes() == voxels.tobytes()


def test_forty_stalled_assets_do_not_hold_up_others(web, start_web, site, mount):
    names = [f"{index}.saf" for index in range(80)]
    voxels = publish(site / "local.saf")
    for name in [*names, "healthy.saf"]:
        os.link(site / "local.saf", site / name)
    urls = [f"{web.url}/{name}" for name in names]
    mounted = mount(*urls, f"{start_web().url}/healthy.saf", site / "local.saf", "--disk-cache", "off")
    # Forty wait in reads, two to a file, and forty in lookups.
    files = [os.open(mounted / f"{index}" / RAW, os.O_RDONLY) for index in range(40) for _ in range(2)]
    web.go_silent()
    readers = [
        subprocess.Popen(["dd", "bs=64K", f"skip={4 + index % 2 * 6}", "count=1", "status=none"], stdin=file)
        for index, file in enumerate(files)
    ]
    readers += [subprocess.Popen(["ls", mounted / f"{index}"]) for index in range(40, 80)]
    try:
        wait_until(lambda: sum(not request.sent for request in web.requests) >= 64)
        time.sleep(1)
        for name in ("local", "healthy"):
            assert subprocess.check_output(["cat", mounted / name / RAW], timeout=10) == voxels.tobytes()
    finally:
        for reader in readers:
            reader.kill()
        mounted.unmount()
        for reader in readers:
            reader.wait()


def test_stalled_reads_do_not_hold_up_a_cached_level(web, site, mount):
    layout = ["--dims", "1024x1024x96", "--type", "uint8", "--codec", "raw"]
    run("pack", "ct=-", *layout, "-o", site / "a.bvp", input=noise((96, 1024, 1024)).tobytes())
    run("warm", f"{web.url}/a.bvp", "--level", 3)
    mounted = mount(f"{web.url}/a.bvp")
    with opened(mounted / RAW, os.O_DIRECT) as file:
        web.respond = lambda request: Response(502)
        with subprocess.Popen(["dd", "bs=90M", "count=1", "status=none"], stdin=file) as reader:
            wait_until(lambda: "waiting for" in mounted.log())
            try:
                coarse = subprocess.check_output(["cat", mounted / "ct/level3/volume.raw"], timeout=10)
            finally:
                reader.kill()
    assert coarse == run("cat", site / "a.bvp", "--level", 3).stdout


LOADERS = {
    "itk": "import SimpleITK as s, sys; image = s.ReadImage(sys.argv[1] + '.nii');"
    "sys.stdout.buffer.write(bytes(s.SimpleITK._GetMemoryViewFromImage(image)))",
    "numpy": "import numpy, sys; sys.stdout.buffer.write(numpy.fromfile(sys.argv[1] + '.raw', 'u1'))",
}
OUTAGES = {
    "silence": Response(200, cut_after=-1, stalls=True),
    "503": Response(503),
    "429": Response(429, {"Retry-After": "7"}),
    "reset": Response(200, cut_after=-1),
}


def test_the_default_waits(site, mount):
    """These take long and mostly sleep, so they run side by side."""
    itk = os.environ.get("BVPFS_SIMPLEITK_PYTHON")
    need(itk, "BVPFS_SIMPLEITK_PYTHON does not name a Python that has SimpleITK")
    voxels = publish_packed(site / "a.bvp", (128, 256, 256))
    Asset.of(noise((8, 8, 8))).write(site / "tiny.saf")

    def load_across_an_outage(web, mounted, loader, outage):
        start = []

        def respond(request):
            if not start and web.sent() > 1 << 20:
                start.append(time.monotonic())
            return OUTAGES[outage] if start and time.monotonic() < start[0] + 100 else web.serve(request)

        web.respond = respond
        command = [itk if loader == "itk" else sys.executable, "-I", "-c", LOADERS[loader]]
        assert (
            subprocess.check_output([*command, mounted / "ct/level0/volume"], timeout=200) == voxels.tobytes()
        )
        assert time.monotonic() > start[0] + 100 and mounted.stats()["read_errors"] == 0
        assert f"waiting for {web.url}" in mounted.log() and "answers again" in mounted.log()

    def open_and_look_up_give_up(web, mounted):
        assert (mounted / "a" / RAW).exists()
        web.go_silent()
        time.sleep(ASKS_AGAIN_SECONDS)
        start = time.monotonic()
        assert errno_of_opening(mounted / "a" / RAW) == errno.EIO
        assert os.listdir(mounted / "tiny") == ["error.txt"]
        assert 59 < time.monotonic() - start < 70

    def a_long_pause_is_obeyed(web):
        pauses = iter([Response(429, {"Retry-After": "45"})])
        web.alter(lambda _, response: next(pauses, None) if response.offset > 1 << 20 else None)
        assert run("cat", f"{web.url}/a.bvp", "--disk-cache", "off").stdout == voxels.tobytes()

    def a_slow_first_byte_arrives(web):
        web.alter(lambda _, response: time.sleep(12) if response.offset > 1 << 20 else None)
        assert run("cat", f"{web.url}/a.bvp", "--disk-cache", "off").stdout == voxels.tobytes()

    webs = [Web(site) for _ in range(7)]
    cases = [("itk", "silence"), ("itk", "503"), ("numpy", "429"), ("numpy", "reset")]
    with ThreadPoolExecutor(len(webs)) as pool:
        jobs = [
            pool.submit(load_across_an_outage, web, mount(f"{web.url}/a.bvp"), *case)
            for web, case in zip(webs, cases, strict=False)
        ]
        both = mount(f"{webs[4].url}/a.bvp", f"{webs[4].url}/tiny.saf")
        jobs.append(pool.submit(open_and_look_up_give_up, webs[4], both))
        jobs += [
            pool.submit(a_long_pause_is_obeyed, webs[5]),
            pool.submit(a_slow_first_byte_arrives, webs[6]),
        ]
    for web in webs:
        web.__exit__()
    for job in jobs:
        job.result()
