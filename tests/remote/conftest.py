import contextlib
import os

import pytest
from support.servers import Web


@pytest.fixture(autouse=True)
def no_settings_of_the_user(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.upper().startswith(
            ("AWS_", "BVPFS_TOKEN", "NETRC", "CURL_CA", "SSL_CERT")
        ) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


@pytest.fixture
def site(tmp_path):
    """The folder that the servers publish."""
    (tmp_path / "site").mkdir()
    return tmp_path / "site"


@pytest.fixture
def start_web(site):
    with contextlib.ExitStack() as stack:
        yield lambda **keywords: stack.enter_context(Web(site, **keywords))


@pytest.fixture
def web(start_web):
    return start_web()


@pytest.fixture
def cache(tmp_path):
    """Where the disk cache is by default."""
    return tmp_path / "xdg-cache/bvpfs"
