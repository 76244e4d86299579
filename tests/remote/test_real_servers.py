"""The habits of servers that curl gets along with."""

import itertools
import os
import threading
import time

import pytest
from support.bvp import Asset, noise
from support.program import run
from support.servers import CONTAINERS, RAW, Response, publish, publish_packed


def test_waiting_as_told_is_not_silence(web, site):
    voxels = publish(site / "a.saf")
    pauses = iter([Response(429, {"Retry-After": "3"})])
    web.alter(lambda *_: next(pauses, None))
    result = run("cat", f"{web.url}/a.saf", "--timeout", "1")
    assert result.stdout == voxels.tobytes() and "to wait 3 s" in result.stderr
    assert web.requests[1].time - web.requests[0].time >= 3


def test_a_server_that_only_ever_says_later_is_down(web):
    web.respond = lambda request: Response(503, {"Retry-After": "1"})
    assert "timed out" in run("info", f"{web.url}/a.saf", "--timeout", "0.5", status=1, timeout=20).stderr


def test_a_rate_limit_makes_requests_larger(start_web, site):
    web = start_web(mbit=800)
    voxels = publish(site / "a.saf", (256, 512, 512), edge=64)
    count = itertools.count()
    web.alter(lambda *_: Response(429, {"Retry-After": "1"}) if next(count) == 4 else None)
    assert run("cat", f"{web.url}/a.saf").stdout == voxels.tobytes()
    assert len(web.requests) < 40 and web.sent_twice() == 0  # 64 MiB


@pytest.mark.parametrize("name", ["a.saf", "a"])
def test_a_server_that_takes_two_connections(start_web, site, name):
    web = start_web(rtt_ms=10, mbit=100)
    voxels = publish_packed(site / name, (128, 512, 512), block="64x64x32")
    taken, lock = [], threading.Lock()

    def respond(request):
        with lock:
            taken[:] = [thread for thread in taken if thread.is_alive()]
            if len(taken) < 2 and threading.current_thread() not in taken:
                taken.append(threading.current_thread())
            return web.serve(request) if threading.current_thread() in taken else Response(503)

    web.respond = respond
    assert run("cat", f"{web.url}/{name}", "--timeout", "1").stdout == voxels.tobytes()
    assert 0 < sum(request.status == 503 for request in web.requests) < 200


@pytest.mark.parametrize("name", ["a.saf", "a"])
def test_a_first_byte_that_takes_most_of_the_timeout(web, site, name):
    voxels = publish_packed(site / name)
    slow = itertools.chain([0, 0], itertools.repeat(2))
    web.alter(lambda *_: time.sleep(next(slow)))
    assert run("cat", f"{web.url}/{name}", "--timeout", "3").stdout == voxels.tobytes()


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("word", ["aws-chunked", "UTF-8", "binary, aws-chunked"])
def test_a_content_encoding_that_is_none(web, site, name, word):
    voxels = publish(site / name)
    web.alter(lambda _, response: response.headers.update({"Content-Encoding": word}))
    assert run("cat", f"{web.url}/{name}").stdout == voxels.tobytes()


def test_a_redirect_that_sets_a_cookie(web, start_web, site, tmp_path):
    other = start_web()
    voxels = noise((16, 16, 32))
    asset = Asset.of(voxels)
    asset.blocks[1]["data"] = f"{other.url}/a/blocks/1"
    asset.write(site / "a")
    (tmp_path / "headers").write_text("Cookie: mine=1\n")
    again = {"Set-Cookie": "visit=s3cret; Path=/"}
    web.alter(
        lambda request, _: (
            None
            if set(request.headers["cookie"].split("; ")) == {"visit=s3cret", "mine=1"}
            else Response(302, {**again, "Location": request.path})
        )
    )
    assert run("cat", f"{web.url}/a/", "--header-file", tmp_path / "headers").stdout == voxels.tobytes()
    assert [request.headers.get("cookie") for request in other.requests] == [None]


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("tells_size", [True, False])
def test_416_for_a_range_that_ends_past_the_end(web, site, name, tells_size):
    voxels = publish(site / name, (4, 8, 8))

    def refuse(request, response):
        size, last = os.fstat(response.file.fileno()).st_size, request.headers["range"].split("-")[1]
        if last and int(last) >= size:
            return Response(416, {"Content-Range": f"bytes */{size}" if tells_size else ""})

    web.alter(lambda request, response: refuse(request, response) if response.file else None)
    assert run("cat", f"{web.url}/{name}", "--timeout", "2").stdout == voxels.tobytes()


def serve_from_replicas(web):
    tags = itertools.cycle(['"one"', '"two"', '"three"'])
    web.alter(lambda _, response: response.headers.update({"ETag": next(tags)}))


@pytest.mark.parametrize("name", CONTAINERS)
def test_replicas_whose_etags_differ(web, site, mount, name):
    voxels = publish_packed(site / name, block="16x16x16")
    serve_from_replicas(web)
    mounted = mount(f"{web.url}/{name}", "--disk-cache", "off")
    time.sleep(1.1)  # so that the open asks the server
    assert (mounted / RAW).read_bytes() == voxels.tobytes()
    assert (mounted / "manifest.json").read_bytes().startswith(b"{")

    for region in (":,:,:32", ":,:,32:"):
        run("warm", f"{web.url}/{name}", "--region", region)
    for _ in range(3):
        before = web.sent()
        assert run("cat", f"{web.url}/{name}").stdout == voxels.tobytes()
        assert web.sent() - before < voxels.size / 4
    assert run("cat", f"{web.url}/{name}", "--offline").stdout == voxels.tobytes()


def test_without_checksums_another_etag_is_another_version(web, site):
    publish(site / "a.saf")
    serve_from_replicas(web)
    result = run("cat", f"{web.url}/a.saf", status=1)
    assert "changed on the server" in result.stderr and result.stdout == b""
