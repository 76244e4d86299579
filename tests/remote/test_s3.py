"""S3: against SeaweedFS, which checks signatures, and against the test server for what it cannot show."""

import hashlib
import hmac
import json
import shutil
import time
import urllib.request
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote, urlencode

import pytest
from support.bvp import Asset, noise
from support.program import need, run, wait_until
from support.servers import RAW, Response, free_ports, publish, running

KEY, SECRET = "AKIDEXAMPLE", "s3cret/with+signs"
AWKWARD = "scans 2/é+a=b&c%20#1?.saf"


def presigned(host, method, path):
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    scope = f"{now[:8]}/us-east-1/s3/aws4_request"
    fields = {
        "Algorithm": "AWS4-HMAC-SHA256",
        "Credential": f"{KEY}/{scope}",
        "Date": now,
        "Expires": 600,
        "SignedHeaders": "host",
    }
    query = urlencode({f"X-Amz-{name}": value for name, value in fields.items()})
    request = f"{method}\n{quote(path)}\n{query}\nhost:{host}\n\nhost\nUNSIGNED-PAYLOAD"
    digest = f"AWS4{SECRET}".encode()
    for part in [
        *scope.split("/"),
        f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}",
    ]:
        digest = hmac.digest(digest, part.encode(), "sha256")
    return f"http://{host}{quote(path)}?{query}&X-Amz-Signature={digest.hex()}"


def put(host, path, data=b""):
    """Returns whether the server took it."""
    request = urllib.request.Request(
        presigned(host, "PUT", path), data, {"Content-Type": "application/octet-stream"}, method="PUT"
    )
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30).close()
    except OSError:
        return False
    return True


@pytest.fixture(scope="module")
def seaweed(request, tmp_path_factory):
    need(shutil.which("weed"), "needs SeaweedFS's 'weed' on PATH")
    folder = tmp_path_factory.mktemp("seaweed")
    identities = [
        {
            "name": "lab",
            "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
            "actions": ["Admin", "Read", "Write", "List"],
        },
        {"name": "anonymous", "actions": ["Read:lab/public/*"]},
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    for name, port in ports.items():  # it leaves a socket for each of its parts
        request.addfinalizer(
            partial(Path(f"/tmp/seaweedfs-{name.split('.')[0]}-grpc-{port}.sock").unlink, True)
        )
    command = "weed server -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3.ip.bind=127.0.0.1 -dir=. -s3"
    command += " -master.telemetry=false"
    command += " -s3.config=s3.json -s3.port.iceberg=0 -s3.localSocket=s3.sock -filer.localSocket=filer.sock"
    command += " -master.peers=none -master.volumeSizeLimitMB=16 -volume.max=32 -volume.minFreeSpace=0"
    with running(
        [*command.split(), *(f"-{name}={port}" for name, port in ports.items())], ports["s3.port"], folder
    ):
        host = f"127.0.0.1:{ports['s3.port']}"
        wait_until(lambda: put(host, "/lab"))
        voxels = noise((32, 64, 96))
        asset = Asset.of(voxels, 32)
        objects = {f"/lab/a b/{name}": data for name, data in asset.files().items()}
        objects["/lab/a.zip"] = asset.write(folder / "a.zip").read_bytes()
        objects[f"/lab/{AWKWARD}"] = objects["/lab/public/a.saf"] = asset.write(folder / "a.saf").read_bytes()
        for path, data in objects.items():  # a young cluster holds these back for about 15 seconds
            assert put(host, path, data)
        yield SimpleNamespace(host=host, url=f"http://{host}", voxels=voxels.tobytes())


@pytest.fixture
def keys(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)


@pytest.mark.parametrize("key", [AWKWARD, "a.zip", "a b", "a b/manifest.json"])
def test_signed_reads(seaweed, keys, mount, monkeypatch, key):
    monkeypatch.setenv("AWS_ENDPOINT_URL", seaweed.url)
    assert (mount(f"s3://lab/{key}") / RAW).read_bytes() == seaweed.voxels


def test_profiles(seaweed, tmp_path):
    (tmp_path / "home/.aws").mkdir()
    (tmp_path / "home/.aws/credentials").write_text(
        f"\ufeff[default]\r\naws_access_key_id={KEY}\r\naws_secret_access_key=wrong\r\n\r\n"
        f"; the lab's\r\n[lab]\r\nAWS_ACCESS_KEY_ID = {KEY}\r\naws_secret_access_key = {SECRET}\r\n"
    )
    source = ["s3://lab/a.zip", "--s3-endpoint", seaweed.url]
    assert run("cat", *source, "--s3-profile", "lab").stdout == seaweed.voxels
    assert "SignatureDoesNotMatch" in run("cat", *source, status=1).stderr
    assert "no AWS profile 'lba'" in run("cat", *source, "--s3-profile", "lba", status=1).stderr


def test_anonymous_access(seaweed, monkeypatch):
    endpoint = ["--s3-endpoint", seaweed.url]
    assert run("cat", "s3://lab/public/a.saf", *endpoint).stdout == seaweed.voxels
    assert "access denied" in run("cat", "s3://lab/a.zip", *endpoint, status=1).stderr
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "expired")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "expired")
    assert run("cat", "s3://lab/public/a.saf", *endpoint, "--s3-anonymous").stdout == seaweed.voxels


def test_a_presigned_url(seaweed):
    assert run("cat", presigned(seaweed.host, "GET", f"/lab/{AWKWARD}")).stdout == seaweed.voxels


def test_session_token_and_a_bucket_in_another_region(web, site, keys, monkeypatch):
    (site / "bucket").mkdir()
    voxels = publish(site / "bucket/a.saf")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "session")
    moved = Response(301, {"x-amz-bucket-region": "eu-west-1"})
    web.alter(lambda request, _: None if "/eu-west-1/s3/" in request.headers["authorization"] else moved)
    assert run("cat", "s3://bucket/a.saf", "--s3-endpoint", web.url).stdout == voxels.tobytes()
    assert [request.status for request in web.requests].count(301) == 1
    headers = web.requests[-1].headers
    assert headers["x-amz-security-token"] == "session" and "x-amz-security-token" in headers["authorization"]


def test_a_manifest_cannot_use_our_keys_for_another_bucket(web, site, keys):
    asset = Asset.of(noise((16, 16, 32)))
    asset.write(site / "other/a")
    asset.blocks[1]["data"] = "s3://other/a/blocks/1"
    asset.write(site / "bucket/a")
    run("cat", "s3://bucket/a/", "--s3-endpoint", web.url)
    assert {(r.path.split("/")[1], "authorization" in r.headers) for r in web.requests} == {
        ("bucket", True),
        ("other", False),
    }


def test_two_endpoints_do_not_share_a_cache(web, start_web, site):
    (site / "bucket").mkdir()
    publish(site / "bucket/a.saf")
    run("warm", "s3://bucket/a.saf", "--s3-endpoint", web.url)
    run("info", "s3://bucket/a.saf", "--s3-endpoint", web.url, "--offline")
    run("info", "s3://bucket/a.saf", "--s3-endpoint", start_web().url, "--offline", status=1)
