"""Secrets reach their own server, and nothing else."""

import base64
from pathlib import Path

import pytest
from support.bvp import Asset, noise
from support.program import run
from support.servers import RAW, Response, publish

BASIC = "Basic " + base64.b64encode(b"ada:s3cret word").decode()
NETRC = '# logins\r\nmachine 127.0.0.1\r\n  login ada\r\n  password "s3cret word"\r\n'


@pytest.fixture(
    params=["netrc", "netrc default", "netrc option", "url", "token file", "token variable", "header file"]
)
def login(request, web, tmp_path, monkeypatch):
    """Makes `web` demand a secret. Returns its URL and the options that supply the secret."""
    file = tmp_path / "login"
    url, options, header = web.url, [], ("authorization", BASIC)
    match request.param:
        case "netrc":
            (tmp_path / "home/.netrc").write_text(NETRC)
        case "netrc default":
            (tmp_path / "home/.netrc").write_text(NETRC.replace("machine 127.0.0.1", "default"))
        case "netrc option":
            file.write_text("\ufeff" + NETRC)
            options = ["--netrc", file]
        case "url":
            url = url.replace("//", "//ada:s3cret%20word@")
        case "token file":
            file.write_text("\ufeffs3cret\r\n\r\n")
            options, header = ["--token-file", file], ("authorization", "Bearer s3cret")
        case "token variable":
            monkeypatch.setenv("BVPFS_TOKEN", "s3cret")
            header = ("authorization", "Bearer s3cret")
        case "header file":
            file.write_text("# for the lab\r\n\r\nX-Api-Key:s3cret \r\nAccept-Encoding: gzip\r\n")
            options, header = ["--header-file", file], ("x-api-key", "s3cret")
    web.alter(lambda asked, _: None if asked.headers.get(header[0]) == header[1] else Response(401))
    return url, options


def secrets_seen_by(server):
    assert server.requests
    return {
        value
        for request in server.requests
        for value in request.headers.values()
        if "s3cret" in value or value == BASIC
    }


def asset_with_a_block_at(url, site):
    asset = Asset.of(noise((16, 16, 32)))
    asset.blocks[1]["data"] = f"{url}/a/blocks/1"
    asset.write(site / "a")


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2"])
def test_a_secret_goes_to_its_own_origin_only(web, start_web, site, login, host):
    url, options = login
    named, redirected = start_web(host=host), start_web(host=host)
    asset_with_a_block_at(named.url, site)
    guarded = web.respond

    def respond(request):
        response = guarded(request)
        moved = response.status == 206 and request.path.endswith("blocks/0")
        return Response(307, {"Location": redirected.url + request.path}) if moved else response

    web.respond = respond
    assert run("cat", f"{url}/a", *options).stdout == noise((16, 16, 32)).tobytes()
    assert secrets_seen_by(web) and not secrets_seen_by(named) and not secrets_seen_by(redirected)


def test_a_local_asset_gets_a_token_only_for_a_trusted_server(web, site, monkeypatch):
    monkeypatch.setenv("BVPFS_TOKEN", "s3cret")
    asset_with_a_block_at(web.url, site)
    run("cat", site / "a")
    assert not secrets_seen_by(web)
    run("cat", site / "a", "--trust", web.url)
    assert secrets_seen_by(web)


def test_another_host_gets_its_own_netrc_entry(web, start_web, site, tmp_path):
    other = start_web(host="127.0.0.2")
    (tmp_path / "home/.netrc").write_text(NETRC.replace("127.0.0.1", "127.0.0.2"))
    asset_with_a_block_at(other.url, site)
    run("cat", f"{web.url}/a")
    assert secrets_seen_by(other) and not secrets_seen_by(web)


def test_a_refusal_says_where_a_login_goes(web):
    web.respond = lambda request: Response(401)
    assert ".netrc" in run("info", f"{web.url}/a.saf", status=1).stderr


def test_a_bad_file_of_secrets_is_named_but_not_quoted(web, tmp_path):
    (tmp_path / "file").write_text("s3cret\ns3cret\n")
    for option in ("--header-file", "--token-file"):
        message = run("info", f"{web.url}/a.saf", option, tmp_path / "file", status=1).stderr
        assert str(tmp_path / "file") in message and "s3cret" not in message


def test_a_netrc_that_cannot_be_read_is_named_when_it_matters(web, site, tmp_path):
    publish(site / "a.saf")
    (tmp_path / "home/.netrc").write_text(NETRC, encoding="utf-16")
    assert run("info", site / "a.saf").stderr == ""
    assert ".netrc: this is UTF-16" in run("info", f"{web.url}/a.saf").stderr


def test_a_token_in_the_query_reaches_a_folders_blocks(web, site):
    voxels = publish(site / "a")
    web.alter(lambda request, _: None if request.target.endswith("?token=s3cret") else Response(403))
    assert run("cat", f"{web.url}/a?token=s3cret").stdout == voxels.tobytes()


def test_secrets_in_a_url_are_shown_nowhere(web, site, mount, cache):
    publish(site / "a.saf")
    url = web.url.replace("//", "//ada:s3cret@") + "/a.saf?sig=s3cret"
    mounted = mount(url, "--timeout", "0.2")
    shown = [
        run("info", url).stdout,
        run("info", url, "--json").stdout,
        run("warm", url, "--region", ":,:,40:").stderr,
    ]
    web.respond = lambda request: Response(500)
    with pytest.raises(OSError):
        (mounted / RAW).read_bytes()
    assert "HTTP 500" in mounted.log()
    shown += [mounted.log(), mounted.stats(), run("info", url, "--timeout", "0.1", status=1).stderr]
    shown += [Path("/proc/mounts").read_text(), Path(f"/proc/{mounted.process.pid}/cmdline").read_bytes()]
    shown += [(path.name, path.read_bytes()) for path in cache.glob("*/*")]
    assert [item for item in shown if "s3cret" in str(item)] == []


@pytest.mark.parametrize("secret", ["token", "header", "netrc default"])
@pytest.mark.parametrize("command", ["mount", "list", "pack"])
def test_with_sources_on_several_servers_a_secret_needs_a_named_one(
    start_web, site, mount, tmp_path, secret, command
):
    voxels = publish(site / "a.saf", (8, 8, 8))
    publish(site / "b.saf", (8, 8, 8))
    option, text = {
        "token": ("--token-file", "s3cret"),
        "header": ("--header-file", "X-Api-Key: s3cret"),
        "netrc default": ("--netrc", NETRC.replace("machine 127.0.0.1", "default")),
    }[secret]
    (tmp_path / "secret").write_text(text)

    def read_both(first, second, *options):
        sources = [f"{first.url}/a.saf", f"{second.url}/b.saf"]
        options = [option, tmp_path / "secret", *options]
        if command == "pack":
            return run(
                "pack", f"a={sources[0]}", sources[1], *options, "-o", tmp_path / "out", "--force"
            ).stderr
        (tmp_path / "list.txt").write_text("\n".join(sources))
        mounted = mount(*(sources if command == "mount" else [tmp_path / "list.txt"]), *options)
        assert {(mounted / name / RAW).read_bytes() for name in "ab"} == {voxels.tobytes()}
        return mounted.log()

    ours, theirs = start_web(), start_web()
    assert "--trust" in read_both(ours, theirs)
    assert not secrets_seen_by(ours)
    read_both(ours, theirs, "--trust", ours.url)
    assert secrets_seen_by(ours) and not secrets_seen_by(theirs)
    read_both(theirs, theirs)
    assert secrets_seen_by(theirs)
