"""What the process that parses assets and talks to servers may do, and what it lets others see."""

import ctypes
import functools
import http.server
import re
import threading
from pathlib import Path

import pytest
from support.machine import USER
from support.sample import assert_readable, write_sample

MAY_READ_ANY_FILE = 1 << 2


@pytest.fixture
def address(tmp_path):
    """Of a server that has head.bvp."""
    write_sample(tmp_path / "head.bvp")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def of_every_thread(machine, field, mountpoint="/mnt/head"):
    threads = list((machine / f"proc/{machine.server(mountpoint)}/task").iterdir())
    assert len(threads) > 1
    [value] = {re.search(rf"^{field}:(.*)", (thread / "status").read_text(), re.M)[1] for thread in threads}
    return value.split()


def test_root_keeps_only_the_right_to_read_local_files(machine):
    machine.run("chown", USER, "/srv/head.bvp")
    machine.run("chmod", "600", "/srv/head.bvp")
    machine.run("bvpfs", "mount", "/srv/head.bvp", machine.folder("/mnt/head"))
    assert_readable(machine, "/mnt/head")
    assert int(of_every_thread(machine, "CapPrm")[0], 16) == MAY_READ_ANY_FILE
    assert of_every_thread(machine, "NoNewPrivs") == ["1"]


def test_root_keeps_nothing_for_a_url_and_finds_its_cache_without_a_home(machine, address):
    machine.run("rm", "-rf", "/root/.cache/bvpfs")
    machine.run(
        "env", "-u", "HOME", "bvpfs", "mount", f"http://{address}/head.bvp", machine.folder("/mnt/head")
    )
    assert_readable(machine, "/mnt/head")
    assert int(of_every_thread(machine, "CapPrm")[0], 16) == 0
    machine.run("bvpfs", "unmount", "/mnt/head")
    assert any(path.is_file() for path in (machine / "root/.cache/bvpfs").rglob("*"))


def test_run_as(machine):
    command = ["bvpfs", "mount", "/srv/head.bvp", machine.folder("/mnt/head"), "-o", f"run-as={USER}"]
    machine.run(*command)
    assert_readable(machine, "/mnt/head")
    for field, option in [("Uid", "-u"), ("Gid", "-g")]:
        assert of_every_thread(machine, field) == machine.run("id", option, USER).text.split() * 4
    assert "0" not in of_every_thread(machine, "Groups")
    assert int(of_every_thread(machine, "CapPrm")[0], 16) == 0
    machine.run("kill", machine.server("/mnt/head"))
    machine.wait_until_gone()

    machine.run("chmod", "600", "/srv/head.bvp")
    assert f"Permission denied (as the user {USER}" in machine.run(*command, status=1).stderr


@pytest.fixture
def landlock():
    """Its version in this kernel."""
    landlock_create_ruleset, ask_version = 444, 1
    version = ctypes.CDLL(None).syscall(landlock_create_ruleset, None, ctypes.c_size_t(0), ask_version)
    if version < 1:
        pytest.skip("this kernel has no Landlock")
    return version


def test_the_server_is_confined(machine, user, mountpoint, address, landlock):
    """As far as docs/system.md says, and no further."""
    machine.run(
        "cc", "-shared", "-fPIC", "-o", "/srv/probe.so", Path(__file__).with_name("probe_attributes.c")
    )
    home = machine.folder("/srv/home", user)
    machine.run("sh", "-c", f"cd {home} && mkdir tmp && echo kept > own", user=user)

    options = f"disk-cache={home}/new/cache,trace={home}/trace.csv"
    command = ["bvpfs", "mount", f"http://{address}/head.bvp", mountpoint, "-o", options]
    preload = {"LD_PRELOAD": "/srv/probe.so", "ASAN_OPTIONS": "verify_asan_link_order=0"}
    allowed = set(machine.run(*command, user=user, TMPDIR=f"{home}/tmp", **preload).text.splitlines())
    assert allowed == {
        *("read", "create in cache", "create in TMPDIR", "write to /dev/null"),
        *("chmod", "chown", "set times", "set an attribute"),
        *(
            name
            for name, since in [("truncate", 3), ("truncate at open", 3), ("signal", 6)]
            if landlock < since
        ),
    }

    assert_readable(machine, mountpoint, user)
    machine.run("bvpfs", "unmount", mountpoint, user=user)
    assert any(path.is_file() for path in (machine / home / "new/cache").glob("*/*"))
    assert "volume.raw" in (machine / home / "trace.csv").read_text()


def test_root_leaves_no_cache_of_its_own_in_a_users_home(machine):
    machine.run("bvpfs", "mount", "/srv/head.bvp", machine.folder("/mnt/head"), HOME=f"/home/{USER}")
    assert machine.run("find", f"/home/{USER}", "-user", "root").text == ""


def test_root_can_trace_into_a_users_folder(machine):
    machine.run("chmod", "700", f"/home/{USER}")
    machine.run(
        "bvpfs", "mount", "/srv/head.bvp", machine.folder("/mnt/head"), f"--trace=/home/{USER}/reads.csv"
    )
    assert_readable(machine, "/mnt/head")
    machine.run("bvpfs", "unmount", "/mnt/head")
    assert "volume.raw" in (machine / f"home/{USER}/reads.csv").read_text()


@pytest.mark.parametrize(
    "options",
    [
        ["-o", "timeout=5,proxy=http://me:secret@{0},trust=http://me:secret@{0}/?secret"],
        ["--proxy", "me:secret@{0}"],
    ],
)
def test_no_login_shows_in_ps_or_the_mount_table(machine, user, mountpoint, address, options):
    url = f"http://me:secret@{address}/head.bvp?token=secret"
    options = [word.format(address) for word in options]
    machine.run("bvpfs", "mount", url, "/srv/head.bvp", mountpoint, *options, user=user)
    for shown in [
        machine.run("ps", "-ww", "-o", "args", "-C", "bvpfs,bvpfs-mounter", user="daemon").text,
        machine.mounts()[0],
    ]:
        assert f"http://{address}/head.bvp" in shown and "secret" not in shown
    assert "secret" not in machine.run("ls", mountpoint, user=user).text
