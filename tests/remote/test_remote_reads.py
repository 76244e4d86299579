"""What is fetched from a server that behaves."""

import os
import subprocess
import zipfile

import pytest
from support.bvp import Asset, noise
from support.program import run
from support.servers import CONTAINERS, RAW, Response, publish


@pytest.mark.parametrize(
    "name, path",
    [
        ("a.saf", "a.saf"),
        ("a.zip", "a.zip"),
        ("a", "a"),
        ("a", "a/"),
        ("a", "a/manifest.json"),
        ("é b.saf", "é b.saf"),
        ("é b", "%C3%A9%20b"),
    ],
)
def test_every_form_of_url_reads_right(web, site, name, path):
    voxels = publish(site / name)
    assert run("cat", f"{web.url}/{path}").stdout == voxels.tobytes()


@pytest.mark.parametrize("name", CONTAINERS)
def test_listing_and_headers_fetch_no_voxels(web, site, mount, name):
    publish(site / name)
    mounted = mount(f"{web.url}/{name}")
    requests = len(web.requests)
    assert requests <= 5 and web.sent() < 32 << 10

    subprocess.run(["ls", "-lR", mounted.path], check=True, capture_output=True)
    for header in ("volume.nhdr", "volume.mhd", "volume.json"):
        assert (mounted / "ct/level0" / header).read_text()
    os.close(os.open(mounted / RAW, os.O_RDONLY))
    assert len(web.requests) == requests


@pytest.mark.parametrize("name", ["a.saf", "a.zip"])
def test_neighbours_share_requests_and_connections(web, site, name):
    voxels = publish(site / name, (128, 256, 256), edge=16)
    assert run("cat", f"{web.url}/{name}").stdout == voxels.tobytes()
    assert len(web.requests) < 40  # for 2048 blocks
    assert web.connections < len(web.requests) - 2


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_slice_fetches_only_its_blocks(web, site, name):
    voxels = publish(site / name, (128, 256, 256))
    assert run("cat", f"{web.url}/{name}", "--region", ":,100:101,:").stdout == voxels[:, 100].tobytes()
    assert web.sent() < voxels.size / 8 + (128 << 10)


@pytest.mark.parametrize("name", CONTAINERS)
def test_nothing_is_downloaded_twice(web, site, mount, name):
    voxels = publish(site / name, (32, 512, 512))
    for _ in range(2):
        before = len(web.requests)
        mounted = mount(f"{web.url}/{name}", "--cache-size", "2M")
        assert (mounted / RAW).read_bytes() == voxels.tobytes()
        assert mounted.stats()["bytes_decoded"] > voxels.size  # the slab does not fit
        mounted.unmount()
    assert web.sent_twice() == 0
    # One byte asks whether a file has changed. Blocks of a folder that have no checksum are each asked about.
    assert max(request.sent for request in web.requests[before:]) == 1
    assert name == "a" or len(web.requests) == before + 1


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("encoding", ["raw", "lz4s"])
def test_one_giant_block(web, site, name, encoding):
    voxels = noise((80, 512, 512))
    Asset.of(voxels, 512, encoding=encoding).write(site / name)
    result = run("cat", f"{web.url}/{name}", "--region", ":,:,70:71", "--cache-size", "64M")
    assert result.stdout == voxels[70].tobytes()
    assert web.sent_twice() == 0
    if encoding == "raw" and name != "a.zip":
        assert web.sent() < 2 << 20


def test_zip_headers_of_another_length_cost_no_request(web, site):
    voxels = noise((64, 64, 64))
    with zipfile.ZipFile(site / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in Asset.of(voxels, 8).files().items():
            with archive.open(name, "w", force_zip64=True) as member:  # in the local header only
                member.write(data)
    assert run("cat", f"{web.url}/a.zip").stdout == voxels.tobytes()
    assert len(web.requests) < 16  # for 512 blocks


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("is_local", [False, True])
def test_blocks_on_another_server(web, start_web, site, name, is_local):
    other = start_web()
    voxels = noise((16, 16, 32))
    asset = Asset.of(voxels)
    (site / "elsewhere").write_bytes(asset.members.pop("blocks/1"))
    asset.blocks[1]["data"] = f"{other.url}/elsewhere"
    asset.write(site / name)
    assert run("cat", site / name if is_local else f"{web.url}/{name}").stdout == voxels.tobytes()
    assert [request.path for request in other.requests] == ["/elsewhere"]


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("form", ["file://{}", "FILE:{}", "{}"])
def test_a_remote_manifest_cannot_name_a_local_file(web, site, tmp_path, name, form):
    asset = Asset.of(noise((8, 8, 8)))
    (tmp_path / "private").write_bytes(asset.members.pop("blocks/0"))
    asset.blocks[0]["data"] = form.format(tmp_path / "private")
    asset.write(site / name)
    assert run("cat", f"{web.url}/{name}", "--trust", tmp_path, status=1).stdout == b""


def test_a_missing_block_spoils_only_its_own_reads(web, site):
    voxels = publish(site / "a")
    (site / "a/blocks/0").unlink()
    assert "blocks/0: not found (HTTP 404)" in run("cat", f"{web.url}/a", status=1).stderr
    assert run("cat", f"{web.url}/a", "--region", ":,:,32:").stdout == voxels[32:].tobytes()


def test_a_file_that_is_not_an_asset_is_named_as_such(web, site):
    (site / "page").write_text("<!doctype html><title>Sign in</title>")
    (site / "empty").touch()
    assert "web page" in run("info", f"{web.url}/page", status=1).stderr
    assert "bvpfs pack" in run("info", f"{web.url}/empty", status=1).stderr
    assert "/absent: not found" in run("info", f"{web.url}/absent", status=1).stderr


def test_a_proxy_is_used(web, start_web, site, monkeypatch):
    voxels = publish(site / "a.saf")
    proxy = start_web()
    web.respond = lambda request: Response(403)
    assert run("cat", f"{web.url}/a.saf", "--proxy", proxy.url).stdout == voxels.tobytes()
    monkeypatch.setenv("http_proxy", proxy.url)
    assert run("cat", f"{web.url}/a.saf").stdout == voxels.tobytes()
    assert {request.target for request in proxy.requests} == {f"{web.url}/a.saf"}
