"""Servers that fail, lie or change: the result is the right bytes or an error."""

import errno
import gzip
import itertools
import os
import signal
import socket
import subprocess
import sys
import threading
import time

import pytest
from support.bvp import Asset, noise
from support.program import run, wait_until
from support.reading import errno_of_opening, opened, read_or_errno
from support.servers import CONTAINERS, RAW, Response, free_ports, publish, running


def errno_of_reading(path, offset=0, size=4096):
    with opened(path) as file:
        return read_or_errno(file, offset, size)


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_fifth_of_responses_going_wrong(web, site, mount, name):
    voxels = publish(site / name, (32, 128, 256) if name == "a" else (256, 256, 256))
    web.add_faults(0.2, seed=1)
    mounted = mount(f"{web.url}/{name}", "--timeout", "6")
    assert (mounted / RAW).read_bytes() == voxels.tobytes()
    assert any(request.status >= 429 for request in web.requests)


@pytest.mark.parametrize("stalls", [False, True])
def test_a_response_cut_short_is_resumed(web, site, stalls):
    voxels = publish(site / "a.saf")
    cuts = iter([100_000, 7])

    def cut(_, response):
        if response.length > 200_000:
            response.cut_after = next(cuts, None)
            response.stalls = stalls and response.cut_after == 100_000

    web.alter(cut)
    assert run("cat", f"{web.url}/a.saf", "--timeout", "3").stdout == voxels.tobytes()
    assert next(cuts, None) is None and web.sent_twice() == 0


def test_a_run_of_stalls_does_not_use_up_the_timeout(web, site):
    voxels = publish(site / "a.saf", (32, 64, 64))
    stalls = iter([Response(200, cut_after=-1, stalls=True)] * 6)
    web.alter(lambda _, response: next(stalls, None) if response.length > 50_000 else None)
    assert run("cat", f"{web.url}/a.saf", "--timeout", "6").stdout == voxels.tobytes()
    assert next(stalls, None) is None


def test_a_server_that_is_only_slow_is_waited_for(start_web, site):
    voxels = publish(site / "a.saf", (32, 32, 32))
    web = start_web(rtt_ms=250)
    assert run("cat", f"{web.url}/a.saf", "--timeout", "6").stdout == voxels.tobytes()
    assert len(web.requests) <= 3


def from_the_start(_, response):
    response.offset = 0
    response.headers["Content-Range"] = (
        f"bytes 0-{response.length - 1}/{os.fstat(response.file.fileno()).st_size}"
    )


def without_content_range(_, response):
    del response.headers["Content-Range"]


def longer_than_stated(_, response):
    response.offset -= 1
    response.length += 1


@pytest.mark.parametrize("lie", [from_the_start, without_content_range, longer_than_stated])
def test_another_range_than_the_asked_one_is_never_used(web, site, lie):
    voxels = publish(site / "a.saf")
    web.alter(lambda request, response: lie(request, response) if response.offset > 500_000 else None)
    result = run("cat", f"{web.url}/a.saf", "--region", ":,:,40:", "--timeout", "0.3", status=1)
    assert result.stdout == b"" and "a.saf" in result.stderr
    web.recover()
    assert run("cat", f"{web.url}/a.saf").stdout == voxels.tobytes()


def test_a_server_that_caps_ranges(web, site):
    voxels = publish(site / "a.saf")

    def respond(request):
        first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
        request.headers["range"] = f"bytes={first}-{min(last, first + 200_000)}"
        return web.serve(request)

    web.respond = respond
    assert run("cat", f"{web.url}/a.saf").stdout == voxels.tobytes()


@pytest.mark.parametrize("name", ["a.saf", "a.zip"])
def test_no_range_goes_past_the_end_and_there_is_no_head_request(web, site, name):
    publish(site / name)
    run("cat", f"{web.url}/{name}")
    assert (
        max(int(r.headers["range"].split("-")[1]) for r in web.requests) == (site / name).stat().st_size - 1
    )
    assert {(r.method, r.headers["accept-encoding"]) for r in web.requests} == {("GET", "identity")}


@pytest.mark.parametrize("options", [[], ["--disk-cache", "off"], ["--disk-cache-size", "200K"]])
def test_a_server_without_ranges_is_asked_once(web, site, options):
    voxels = publish(site / "a.zip")
    web.ignore_ranges()
    result = run("cat", f"{web.url}/a.zip", *options)
    assert result.stdout == voxels.tobytes() and "does not send ranges" in result.stderr
    assert len(web.requests) == 1
    if not options:
        result = run("cat", f"{web.url}/a.zip")
        assert result.stdout == voxels.tobytes() and result.stderr == ""
        assert run("cat", f"{web.url}/a.zip", "--offline").stdout == voxels.tobytes()


@pytest.mark.parametrize("name", ["a.saf", "a"])
def test_pythons_own_server(site, name):
    voxels = publish(site / name, (32, 32, 96))
    (port,) = free_ports(1)
    with running([sys.executable, "-m", "http.server", "-b", "127.0.0.1", str(port)], port, site):
        assert run("cat", f"http://127.0.0.1:{port}/{name}").stdout == voxels.tobytes()


def test_a_server_that_stops_sending_ranges(web, site, mount):
    voxels = publish(site / "a.saf")
    mounted = mount(f"{web.url}/a.saf")
    web.ignore_ranges()
    assert (mounted / RAW).read_bytes() == voxels.tobytes()


def test_a_whole_download_that_is_cut_goes_on(web, site):
    voxels = publish(site / "a.saf")
    cuts = iter([300_000, 100_000])

    def respond(request):
        request.headers.pop("range", None)
        response = web.serve(request)
        response.cut_after = next(cuts, None)
        return response

    web.respond = respond
    assert run("cat", f"{web.url}/a.saf").stdout == voxels.tobytes()
    assert len(web.requests) == 3


@pytest.mark.parametrize("name, stored", [("a.saf", "a.saf"), ("a", "a/manifest.json")])
def test_a_file_that_is_stored_gzipped(web, site, name, stored):
    voxels = publish(site / name)
    (site / stored).write_bytes(gzip.compress((site / stored).read_bytes()))
    web.alter(
        lambda request, response: response.headers.update(
            {"Content-Encoding": "gzip"} if request.path == f"/{stored}" else {}
        )
    )
    assert run("cat", f"{web.url}/{name}").stdout == voxels.tobytes()


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("has_etag", [True, False])
def test_a_replaced_source_is_never_mixed(web, site, mount, name, has_etag):
    old = publish(site / name)
    new = publish(site / f"new-{name}", seed=1)
    for path in [site / f"new-{name}", *(site / f"new-{name}").rglob("*")]:
        os.utime(path, (1e9, 1e9))
    web.alter(lambda _, response: response.headers.update({} if has_etag else {"ETag": ""}))
    mounted = mount(f"{web.url}/{name}", "--no-prefetch")
    with opened(mounted / RAW) as file:
        assert os.read(file, 4096) == old.tobytes()[:4096]
        (site / name).rename(site / "old")
        (site / f"new-{name}").rename(site / name)
        assert read_or_errno(file, old.size - 4096, 4096) == errno.ESTALE
    assert errno_of_opening(mounted / RAW) == errno.ESTALE
    assert "changed on the server" in mounted.log()
    assert run("cat", f"{web.url}/{name}").stdout == new.tobytes()


def test_a_block_newer_than_its_mount_is_not_mixed_in(web, site, mount):
    voxels = publish(site / "a", (64, 32, 32)).copy()
    clock = {"Date": "Mon, 01 Jan 2001 00:00:00 GMT"}
    web.alter(lambda _, response: response.headers.update(clock))
    mounted = mount(f"{web.url}/a")
    run("warm", f"{web.url}/a", "--region", ":,:,:32")

    clock.clear()
    voxels[:] = 7
    for block in ("0", "1"):
        (site / "a/blocks" / block).write_bytes(voxels[:32].tobytes())
    assert errno_of_reading(mounted / RAW, voxels.size - 4096) == errno.ESTALE
    assert run("cat", f"{web.url}/a").stdout == voxels.tobytes()


def test_a_page_in_place_of_a_block_is_not_kept(web, site):
    voxels = publish(site / "a")
    page = Response(200, {"Content-Type": "text/html"}, b"<!DOCTYPE html><p>Sorry")
    web.alter(lambda request, _: page if request.path.endswith("blocks/3") else None)
    assert "web page" in run("cat", f"{web.url}/a", status=1).stderr
    web.recover()
    assert run("cat", f"{web.url}/a").stdout == voxels.tobytes()


def test_without_any_version_the_disk_cache_is_not_trusted(web, site):
    web.alter(lambda _, response: response.headers.update({"ETag": "", "Last-Modified": ""}))
    for seed in range(2):
        voxels = publish(site / "a.saf", seed=seed)
        result = run("cat", f"{web.url}/a.saf")
        assert result.stdout == voxels.tobytes() and "neither ETag nor Last-Modified" in result.stderr
    assert run("cat", f"{web.url}/a.saf", "--offline").stdout == voxels.tobytes()


def test_a_signed_redirect_is_kept_and_renewed(web, start_web, site, mount):
    voxels = publish(site / "a.saf")
    store = start_web()
    signature = ["first"]
    web.respond = lambda request: Response(302, {"Location": f"{store.url}/a.saf?sig={signature[0]}"})
    store.alter(lambda request, _: None if request.target.endswith(signature[0]) else Response(403))
    mounted = mount(f"{web.url}/a.saf", "--no-prefetch")
    with open(mounted / RAW, "rb", buffering=0) as file:
        file.read(4096)
    assert len(web.requests) == 1 < len(store.requests)
    signature[0] = "second"
    assert (mounted / RAW).read_bytes() == voxels.tobytes()


def test_redirects_that_loop_or_leave_the_web(web, site):
    publish(site / "a.saf")
    web.respond = lambda request: Response(302, {"Location": request.path})
    assert "more than 10 redirects" in run("info", f"{web.url}/a.saf", status=1).stderr
    web.respond = lambda request: Response(302, {"Location": (site / "a.saf").as_uri()})
    assert "'file:' URL" in run("info", f"{web.url}/a.saf", status=1).stderr


def test_retries_back_off_and_honour_retry_after(web, site):
    publish(site / "a.saf")
    refusals = iter([Response(503), Response(503), Response(503), Response(429, {"Retry-After": "1"})])
    web.alter(lambda *_: next(refusals, None))
    run("info", f"{web.url}/a.saf")
    pauses = [later.time - earlier.time for earlier, later in itertools.pairwise(web.requests[:5])]
    assert all(pause >= least for pause, least in zip(pauses, [0.025, 0.05, 0.1, 1], strict=True))


@pytest.mark.parametrize("name", ["a.saf", "a"])
@pytest.mark.parametrize("cause", ["HTTP 503", "stopped answering"])
def test_an_outage_is_an_error_and_is_not_remembered(web, site, mount, name, cause):
    voxels = publish(site / name)
    mounted = mount(f"{web.url}/{name}", "--timeout", "0.4")
    web.alter(lambda *_: Response(503)) if cause == "HTTP 503" else web.go_silent()
    assert errno_of_reading(mounted / RAW) == errno.EIO
    assert cause in mounted.log() and (mounted / RAW).stat().st_size == voxels.size
    web.recover()
    assert (mounted / RAW).read_bytes() == voxels.tobytes()


def test_a_queue_of_requests_shares_one_deadline(web, site):
    publish(site / "a", (8, 256, 256), edge=8)
    web.alter(
        lambda request, _: Response(200, cut_after=-1, stalls=True) if "blocks" in request.path else None
    )
    assert "timed out" in run("cat", f"{web.url}/a/", "--timeout", "0.5", status=1).stderr
    assert len({request.path for request in web.requests}) < 256  # of 1024 blocks


def test_a_port_that_nobody_listens_on_fails_without_the_full_wait():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}/a.saf"
        assert "connect" in run("info", url, "--timeout", "1000", status=1, timeout=20).stderr


def test_a_waiting_reader_can_be_interrupted_and_the_mount_stopped(web, site, mount):
    publish(site / "a.saf")
    mounted = mount(f"{web.url}/a.saf", "--timeout", "1000")
    web.go_silent()
    before = len(web.requests)
    reader = subprocess.Popen(["cat", mounted / RAW], stdout=subprocess.DEVNULL)
    wait_until(lambda: len(web.requests) > before)
    time.sleep(0.05)
    reader.send_signal(signal.SIGINT)
    assert reader.wait(10) == -signal.SIGINT
    mounted.unmount()


def test_a_silent_server_delays_no_other(web, start_web, site, mount):
    publish(site / "slow", (8, 256, 256), edge=8)
    voxels = publish(site / "a.saf")
    mounted = mount(f"{web.url}/slow", f"{start_web().url}/a.saf", "--timeout", "1000")
    assert (mounted / "slow" / RAW).exists()
    web.go_silent()
    reader = subprocess.Popen(["cat", mounted / "slow" / RAW], stdout=subprocess.DEVNULL)
    try:
        wait_until(lambda: len(web.requests) > 100)
        assert (mounted / "a" / RAW).read_bytes() == voxels.tobytes()
    finally:
        reader.kill()
        reader.wait(10)


@pytest.mark.parametrize("waits_in", ["open", "read"])
def test_stopping_does_not_wait_for_a_silent_server(web, site, mount, tmp_path, waits_in):
    publish(site / "a.saf")
    publish(site / "b.saf")
    mounted = mount(f"{web.url}/a.saf", f"{web.url}/b.saf", "-o", "timeout=600")
    if waits_in == "read":
        assert (mounted / "a" / RAW).exists()
    web.go_silent()
    before = len(web.requests)
    with subprocess.Popen(["cat", mounted / "a" / RAW], stdout=subprocess.DEVNULL) as reader:
        wait_until(lambda: len(web.requests) > before)
        mounted.unmount()
    assert reader.returncode != 0
    assert waits_in == "open" or mounted.log() == ""


def test_a_stalled_request_is_sent_again_on_a_new_connection(start_web, site, mount):
    web = start_web(rtt_ms=30)
    asset, small = Asset.of(noise((32, 32, 1024)), 32), noise((32, 32, 32), seed=1)
    asset.modality(asset.leaf(small), "pet").write(site / "a")
    connections = set()
    web.alter(lambda *_: connections.add(threading.current_thread()))
    mounted = mount(f"{web.url}/a", "-o", "timeout=3")
    (mounted / RAW).read_bytes()
    assert len(connections) > 16

    # As after a change of network, all that were open are now dead.
    silence = Response(200, cut_after=-1, stalls=True)
    web.respond = lambda request: silence if threading.current_thread() in connections else web.serve(request)
    assert (mounted / "pet/level0/volume.raw").read_bytes() == small.tobytes()
