"""Packing from, and verifying, an asset on a server."""

import pytest
from support.bvp import noise
from support.packed import Packed
from support.program import run
from support.servers import Response

VOXELS = noise((64, 256, 256))


def publish_packed(path, *options):
    """4096 blocks at full resolution, which is more than verify asks for at once."""
    shape = ["--dims", "256x256x64", "--type", "uint8", "--block", "16x8x8"]
    run("pack", "ct=-", *shape, *options, "-o", path, input=VOXELS.tobytes())


@pytest.mark.parametrize("name", ["a.saf", "a.zip"])
def test_verify_downloads_once_in_few_requests_and_never_trusts_the_cache(web, site, name):
    publish_packed(site / name)
    size = (site / name).stat().st_size
    run("cat", f"{web.url}/{name}")
    web.requests.clear()
    run("verify", f"{web.url}/{name}", "--cache-size", "16M")
    assert len(web.requests) < 40 and size * 0.9 < web.sent() < size * 1.2


def test_verify_names_damaged_and_missing_remote_blocks(web, site):
    publish_packed(site / "a", "--format", "folder", "--levels", 1)
    (site / "a/b/1").write_bytes(bytes(1024))
    (site / "a/b/4095").unlink()
    report = run("verify", f"{web.url}/a/manifest.json", status=1).stdout.decode().splitlines()
    regions = [line.split(": ")[0] for line in report]
    assert regions == ["ct level 0 region 16:32,0:8,0:8", "ct level 0 region 240:256,248:256,56:64"]


def test_a_server_that_refuses_is_not_taken_for_damage(web, site):
    publish_packed(site / "a", "--format", "folder", "--levels", 1)

    def refuse(request, _):
        return Response(403) if request.path.endswith("/b/7") else None

    web.alter(refuse)
    result = run("verify", f"{web.url}/a/manifest.json", status=1)
    assert result.stdout == b"" and "403" in result.stderr


def test_pack_reads_a_url(web, site, tmp_path):
    publish_packed(site / "a.saf", "--levels", 1)
    run("pack", f"{web.url}/a.saf?key=value", "-o", tmp_path / "new")
    packed = Packed(tmp_path / "new")
    assert packed.modalities[0]["name"] == "ct" and packed.levels()[0].tobytes() == VOXELS.tobytes()
