"""S3: against SeaweedFS, which checks signatures, and against the test server for what it cannot show."""

import hashlib
import hmac
import json
import os
import shutil
import socket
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


@pytest.fixture
def ask(web, site, tmp_path):
    """ask(*options, config=..., credentials=...) reads an object, and returns the last request for it."""
    (site / "bucket").mkdir()
    publish(site / "bucket/a.saf", (4, 4, 4))
    shutil.copy(site / "bucket/a.saf", site)
    shutil.copytree(site / "bucket", site / "Old_Bucket")
    (tmp_path / "home/.aws").mkdir()
    # Whatever is not meant for the test server ends here, on a port that is bound and does not listen.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{closed.getsockname()[1]}"

        def ask_once(*options, config="", credentials="", bucket="bucket", status=0, **variables):
            def filled(text):
                return text.format(
                    web=web.url, named=web.url.replace("127.0.0.1", "s3.localhost"), nowhere=nowhere
                )

            (tmp_path / "home/.aws/config").write_text(filled(config))
            (tmp_path / "home/.aws/credentials").write_text(credentials)
            environment = (
                os.environ
                | {"https_proxy": nowhere}
                | {name: filled(text) for name, text in variables.items()}
            )
            web.requests.clear()
            words = [f"s3://{bucket}/a.saf", "--disk-cache=off", "--timeout", 2, *map(filled, options)]
            result = run("info", *words, env=environment, status=status)
            if status == 0:
                return web.requests[-1]
            assert web.requests == []
            return result.stderr

        yield ask_once


def signer(request):
    return request.headers.get("authorization", "=/").split("=")[1].split("/")[0]


def keys_of(name):
    return f"aws_access_key_id = {name}\naws_secret_access_key = secret\n"


VIRTUAL = "[default]\ns3 =\n  addressing_style = virtual\n"


@pytest.mark.parametrize(
    ("options", "config", "bucket", "host", "path"),
    [
        ("{named}", "", "bucket", "s3.localhost", "/bucket/a.saf"),
        ("{named} --s3-addressing virtual", "", "bucket", "bucket.s3.localhost", "/a.saf"),
        ("{named}", VIRTUAL, "bucket", "bucket.s3.localhost", "/a.saf"),
        ("{named}/bucket/", VIRTUAL, "my.lab", "my.lab.s3.localhost", "/bucket/a.saf"),
        ("{named} --s3-addressing path", VIRTUAL, "bucket", "s3.localhost", "/bucket/a.saf"),
        ("{named}", VIRTUAL, "Old_Bucket", "s3.localhost", "/Old_Bucket/a.saf"),
        ("{web}", VIRTUAL, "bucket", "127.0.0.1", "/bucket/a.saf"),
    ],
)
def test_addressing(ask, keys, options, config, bucket, host, path):
    request = ask("--s3-endpoint", *options.split(), config=config, bucket=bucket)
    assert (request.headers["host"].split(":")[0], request.path, signer(request)) == (host, path, KEY)


def test_wrong_settings_are_named(ask):
    endpoint = ["--s3-endpoint", "{web}"]
    assert "auto, path or virtual" in ask(*endpoint, "--s3-addressing", "host", status=2)
    assert "addressing_style" in ask(*endpoint, config=VIRTUAL.replace("virtual", "host"), status=1)
    assert "[services lab]" in ask(config="[default]\nendpoint_url = {web}\nservices = lab\n", status=1)


SERVICES = "[services lab]\nsts =\n  endpoint_url = {nowhere}\ns3 =\n\n  # ours\n  endpoint_url = %s\n"


@pytest.mark.parametrize(
    ("config", "variables"),
    [
        ("[default]\nendpoint_url = {nowhere}\nservices = lab\n" + SERVICES % "{web}", {}),
        ("[default]\nservices = lab\n" + SERVICES % "{nowhere}", {"AWS_ENDPOINT_URL": "{web}"}),
        ("[default]\nendpoint_url = {web}\nservices = x\n[services x]\nsts =\n endpoint_url = {nowhere}", {}),
        ("[default]\ndynamodb =\n\tendpoint_url = {nowhere}\n\tregion = ?\nendpoint_url = {web}\n", {}),
        (
            "\ufeff[default]\r\n  sts = # note\r\n    endpoint_url = {nowhere}\r\n  endpoint_url: {web}\r\n",
            {},
        ),
        ("[default]\nsts =\n  endpoint_url = {nowhere}\ns3 =\n  endpoint_url = {web}\n", {}),
        (
            '[default]\nendpoint_url = {nowhere}\n[profile "my lab"]\nendpoint_url = {web}\n',
            {"AWS_DEFAULT_PROFILE": "my lab"},
        ),
        ("[profile a]\nendpoint_url = {web}\n", {"AWS_PROFILE": "a", "AWS_DEFAULT_PROFILE": "b"}),
        (
            "[default]\nendpoint_url = {web}\nignore_configured_endpoint_urls = true\n",
            {"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false"},
        ),
    ],
)
def test_the_endpoint_is_found(ask, config, variables):
    assert ask(config=config, **variables).path == "/bucket/a.saf"


@pytest.mark.parametrize(
    ("setting", "variables"),
    [("ignore_configured_endpoint_urls = True", {}), ("", {"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true"})],
)
def test_configured_endpoints_can_be_ignored(web, site, tmp_path, setting, variables):
    """The cache tells which endpoint is meant, so that Amazon need not be asked."""
    (site / "bucket").mkdir()
    publish(site / "bucket/a.saf", (4, 4, 4))
    run("warm", "s3://bucket/a.saf", "--s3-endpoint", web.url)
    (tmp_path / "home/.aws").mkdir()
    config = tmp_path / "home/.aws/config"
    config.write_text(f"[default]\nendpoint_url = {web.url}\n")
    command = ["info", "s3://bucket/a.saf", "--offline"]
    run(*command)
    config.write_text(config.read_text() + setting)
    environment = os.environ | {"AWS_ENDPOINT_URL": web.url} | variables
    assert "cache" in run(*command, env=environment, status=1).stderr
    run(*command, "--s3-endpoint", web.url, env=environment)


def test_keys_come_from_one_file(ask):
    config = "[default]\nendpoint_url = {web}\naws_session_token = old\n" + keys_of("CONFIG")
    request = ask(config=config, credentials="[default]\n" + keys_of("OWN"))
    assert signer(request) == "OWN" and "x-amz-security-token" not in request.headers
    assert ask(config=config).headers["x-amz-security-token"] == "old"
    assert "no secret key" in ask(config=config, credentials="[default]\naws_access_key_id = OWN\n", status=1)


@pytest.mark.parametrize(
    ("settings", "outranks_keys"),
    [
        ("role_arn = arn:aws:iam::1:role/reader\nsource_profile = lab", True),
        ("web_identity_token_file = /token\nrole_arn = arn:aws:iam::1:role/reader", True),
        ("sso_session = work\nsso_account_id = 1\nsso_role_name = reader", True),
        ("sso_session = work", False),
        ("credential_process = /bin/false", False),
        ("login_session = arn:aws:iam::1:user/me", False),
    ],
)
def test_a_profile_whose_keys_must_be_fetched(ask, settings, outranks_keys):
    config = "[profile lab]\nendpoint_url = {web}\n" + settings
    exported = {"AWS_ACCESS_KEY_ID": "EXPORTED", "AWS_SECRET_ACCESS_KEY": "secret"}
    others = {"config": config, "credentials": "[default]\n" + keys_of("DEFAULT")}
    error = ask("--s3-profile", "lab", **others, **exported, status=1)
    assert (
        "aws configure export-credentials --profile lab --format env" in error and "AWS_PROFILE=lab" in error
    )
    assert "aws configure export-credentials" in ask(**others, AWS_PROFILE="lab", status=1)
    assert signer(ask(**others, **exported, AWS_PROFILE="lab")) == "EXPORTED"
    assert signer(ask("--s3-profile", "lab", "--s3-anonymous", **others)) == ""

    own = {"config": config, "credentials": "[lab]\n" + keys_of("OWN"), "AWS_PROFILE": "lab"}
    if outranks_keys:
        assert "export-credentials" in ask(**own, status=1)
    else:
        assert signer(ask(**own)) == "OWN"


@pytest.mark.parametrize("variable", ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI"])
def test_an_environment_whose_keys_must_be_fetched(ask, variable):
    settings = {"AWS_ENDPOINT_URL": "{web}", variable: "{nowhere}"}
    error = ask(**settings, status=1)
    assert variable in error and "aws configure export-credentials --format env" in error
    assert signer(ask("--s3-profile", "lab", credentials="[lab]\n" + keys_of("OWN"), **settings)) == "OWN"


def test_offline_needs_no_keys(web, site, tmp_path):
    (site / "bucket").mkdir()
    voxels = publish(site / "bucket/a.saf")
    (tmp_path / "home/.aws").mkdir()
    (tmp_path / "home/.aws/config").write_text(f"[default]\nendpoint_url = {web.url}\nsso_session = work\n")
    run(
        "warm",
        "s3://bucket/a.saf",
        env=os.environ | {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET},
    )
    assert run("cat", "s3://bucket/a.saf", "--offline").stdout == voxels.tobytes()
