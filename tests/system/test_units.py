"""The units, under a real systemd that runs as process 1 of a throwaway machine."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.machine import USER, Machine
from support.program import need, wait_until
from support.sample import assert_readable, write_sample

EXAMPLES = "/usr/local/share/doc/bvpfs/examples"
# Nothing but the journal starts, so no unit of the real machine can touch the kernel's settings.
UNITS = {
    "default.target": "[Unit]\nWants=systemd-journald.service systemd-journald-dev-log.socket\n",
    "systemd-journald-audit.socket": "",
    "tester.service": f"[Service]\nType=notify\nUser={USER}\nDelegate=yes\nRuntimeDirectory=tester\n"
    "Environment=XDG_RUNTIME_DIR=/run/tester\nExecStart=/lib/systemd/systemd --user\n",
}


@pytest.fixture
def control_group(as_root):
    """A group of its own, under which systemd makes all of its groups."""
    tables = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    tops = [fields[1] for fields in tables if fields[2] == "cgroup2" and os.access(fields[1], os.W_OK)]
    if not tops:
        pytest.skip("systemd needs a writable cgroup2 hierarchy")
    ours = Path("/proc/self/cgroup").read_text().split("0::/")[1].strip()
    group = Path(tops[0], ours, f"bvpfs-test-{os.getpid()}")
    group.mkdir()
    yield group
    for folder, _, _ in os.walk(group, topdown=False):
        os.rmdir(folder)


@pytest.fixture
def booted(control_group, tmp_path):
    need(shutil.which("systemctl"), "no systemd")
    enter = ["sh", "-c", f'echo $$ > {control_group}/cgroup.procs && exec "$@"', "enter"]
    with Machine(tmp_path / "machine", ["--cgroup", "--net"], enter) as machine:
        machine.install()
        machine.run(
            "sh",
            "-ec",
            "rm -rf /etc/systemd/system/* /etc/systemd/user/* /lib/systemd/system/*.wants"
            " /lib/systemd/user/*.wants /lib/systemd/*-generators/* /etc/fstab;"
            "printf '[Journal]\\nReadKMsg=no\\nAudit=\\nStorage=volatile\\n' > /etc/systemd/journald.conf;"
            "mount -t cgroup2 cgroup2 /sys/fs/cgroup; mount --make-rshared /",
        )
        for name, text in UNITS.items():
            (machine / "etc/systemd/system" / name).write_text(text)
        limits = "--bounding-set -sys_boot,-sys_time,-sys_module,-sys_rawio"
        machine.boot(f"container=test exec setpriv {limits} /lib/systemd/systemd --log-target=journal")
        wait_until(
            lambda: machine.run("systemctl", "is-active", "default.target", status=None).returncode == 0
        )
        machine.folder("/srv/volumes")
        write_sample(machine / "srv/volumes/head.bvp")
        (machine / "srv/volumes/broken.bvp").write_text("not an asset")
        yield machine


def journal(machine, *matches):
    """Pairs of severity and message."""
    lines = machine.run("journalctl", "-o", "json", "SYSLOG_IDENTIFIER=bvpfs", *matches).text.splitlines()
    return [(int(entry["PRIORITY"]), entry["MESSAGE"]) for entry in map(json.loads, lines)]


def check_a_units_life(machine, user, config, mountpoint):
    def systemctl(*words, **keywords):
        scope = [] if user == "root" else ["--user"]
        return machine.run("systemctl", *scope, *words, user=user, XDG_RUNTIME_DIR="/run/tester", **keywords)

    def shown(name):
        return systemctl("show", "--value", "-p", name, "bvpfs@volumes").text.strip()

    def logged(text):
        field = "_SYSTEMD_UNIT" if user == "root" else "_UID"
        value = "bvpfs@volumes.service" if user == "root" else machine.run("id", "-u", user).text.strip()
        return [severity for severity, message in journal(machine, f"{field}={value}") if text in message]

    systemctl("start", "bvpfs@volumes")
    assert_readable(machine, f"{mountpoint}/head", USER)
    server = machine.server(mountpoint, USER)
    assert shown("MainPID") == str(server)
    assert machine.run("ps", "-o", "user=", server).text.strip() == ("bvpfs" if user == "root" else user)

    machine.run("ls", f"{mountpoint}/broken", user=USER)
    wait_until(lambda: logged("broken.bvp") == [3])

    machine.run("kill", "-KILL", server)
    wait_until(lambda: shown("NRestarts") == "1" and shown("SubState") == "running")
    assert_readable(machine, f"{mountpoint}/head", USER)

    systemctl("stop", "bvpfs@volumes")
    assert (shown("ActiveState"), shown("Result")) == ("inactive", "success")
    machine.wait_until_gone()

    config.write_text("cache-sise = 1G\n")
    systemctl("start", "bvpfs@volumes", status=1)
    assert shown("ActiveState") == "failed"  # and not waiting to try again
    wait_until(lambda: logged("did you mean 'cache-size'") == [3])


def test_the_system_unit_and_the_example_mount(booted):
    booted.folder("/mnt/volumes")
    booted.run("install", "-D", "-m", "600", f"{EXAMPLES}/volumes.conf", "/etc/bvpfs/volumes.conf")
    check_a_units_life(booted, "root", booted / "etc/bvpfs/volumes.conf", "/mnt/volumes")

    booted.run("sh", "-c", f"cp {EXAMPLES}/mnt-* /etc/systemd/system && systemctl daemon-reload")
    booted.run("systemctl", "start", "mnt-volumes.mount")
    assert_readable(booted, "/mnt/volumes/head", USER)
    booted.run("systemctl", "stop", "mnt-volumes.mount")
    booted.wait_until_gone()


def test_the_user_unit(booted):
    home = f"/home/{USER}"
    booted.run("mkdir", "-p", f"{home}/volumes", f"{home}/.config/bvpfs", user=USER)
    config = booted / home / ".config/bvpfs/volumes.conf"
    config.write_bytes('\ufeffSource = "/srv/volumes"\r\nMountpoint = ~/volumes\r\n'.encode())
    booted.run("systemctl", "start", "tester")
    check_a_units_life(booted, USER, config, f"{home}/volumes")


def test_systemd_analyze_verify(machine):
    need(shutil.which("systemd-analyze"), "no systemd")
    for arguments in [
        ["bvpfs@a.service", f"{EXAMPLES}/mnt-volumes.mount", f"{EXAMPLES}/mnt-volumes.automount"],
        ["--user", "bvpfs@a.service"],
    ]:
        result = machine.run("systemd-analyze", "verify", *arguments, XDG_RUNTIME_DIR="/run")
        assert "bvpfs" not in result.stderr and "mnt-volumes" not in result.stderr
