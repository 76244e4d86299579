"""A real web server: TLS, HTTP/2 and basic authentication."""

import shutil
import subprocess
from types import SimpleNamespace

import pytest
from support.program import need, run
from support.servers import CONTAINERS, RAW, free_ports, publish, running

CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
  log_format short '$server_protocol $connection';
  access_log access.log short;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server {{
    listen 127.0.0.1:{secure} ssl http2;
    listen 127.0.0.1:{plain};
    ssl_certificate cert.pem;
    ssl_certificate_key key.pem;
    root site;
    gzip on;
    gzip_types *;
    keepalive_requests 20;
    location /private/ {{ alias site/; auth_basic lab; auth_basic_user_file users; }}
    location /downgrade/ {{ return 302 http://127.0.0.1:{plain}/a.saf; }}
    location /upgrade/ {{ return 302 https://127.0.0.1:{secure}/a.saf; }}
    location /unranged/ {{ alias site/; max_ranges 0; }}
  }}
}}
"""


@pytest.fixture(scope="module")
def nginx(tmp_path_factory):
    program = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    need(program and shutil.which("openssl"), "needs nginx and openssl")
    folder = tmp_path_factory.mktemp("nginx")
    secure, plain = free_ports(2)
    (folder / "nginx.conf").write_text(CONFIGURATION.format(secure=secure, plain=plain))
    (folder / "users").write_text("ada:{PLAIN}s3cret\n")
    (folder / "site").mkdir()
    for name in CONTAINERS:
        voxels = publish(folder / "site" / name, (64, 256, 256))
    certify = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    )
    names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{certify} {names}".split(), cwd=folder, check=True, capture_output=True)
    with running([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"], secure, folder):
        yield SimpleNamespace(
            https=f"https://127.0.0.1:{secure}",
            http=f"http://127.0.0.1:{plain}",
            ca=["--ca-file", folder / "cert.pem"],
            log=folder / "access.log",
            voxels=voxels.tobytes(),
        )


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_mount_over_http2_with_a_login(nginx, mount, tmp_path, name):
    url = f"{nginx.https}/private/{name}"
    assert "HTTP 401" in run("info", url, *nginx.ca, status=1).stderr
    (tmp_path / "home/.netrc").write_text("machine 127.0.0.1 login ada password s3cret\n")
    assert (mount(url, *nginx.ca) / RAW).read_bytes() == nginx.voxels
    assert nginx.log.read_text().splitlines()[-1].startswith("HTTP/2")


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("folder", ["", "unranged/"])
def test_plain_http(nginx, name, folder):
    assert run("cat", f"{nginx.http}/{folder}{name}").stdout == nginx.voxels


def test_certificates_are_verified(nginx, monkeypatch):
    assert "--ca-file" in run("info", f"{nginx.https}/a.saf", status=1).stderr
    monkeypatch.setenv("SSL_CERT_FILE", str(nginx.ca[1]))
    run("info", f"{nginx.https}/a.saf")


def test_a_redirect_may_add_tls_but_not_drop_it(nginx):
    assert run("cat", f"{nginx.http}/upgrade/a.saf", *nginx.ca).stdout == nginx.voxels
    assert (
        "from HTTPS to http://" in run("info", f"{nginx.https}/downgrade/a.saf", *nginx.ca, status=1).stderr
    )
