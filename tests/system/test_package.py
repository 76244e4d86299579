"""The Debian package, and installing under another prefix."""

import re
import shutil

from support.machine import BUILD, USER
from support.program import need
from support.sample import assert_readable


def our_files(machine):
    return machine.run(
        "find",
        "/etc",
        "/usr/bin",
        "/usr/sbin",
        "/usr/lib/systemd",
        "/usr/share/doc",
        "/usr/share/man",
        "/usr/share/zsh",
        "/usr/share/bash-completion",
        "/var/cache",
        "/var/lib/dpkg",
        "-name",
        "*bvpfs*",
        status=None,
    ).text.split()


def test_the_package_installs_mounts_and_purges(bare_machine):
    need(shutil.which("dpkg-shlibdeps") and shutil.which("file"), "no dpkg-dev or no file")
    machine = bare_machine
    machine.run("dpkg", "--purge", "bvpfs")
    machine.run(shutil.which("cpack"), "--config", BUILD / "CPackConfig.cmake", "-B", "/srv/package")
    [package] = [f"/srv/package/{path.name}" for path in (machine / "srv/package").glob("bvpfs_*.deb")]
    depends = set(re.findall(r"(?:^|, )([^ ,\n]+)", machine.run("dpkg-deb", "-f", package, "Depends").text))
    assert {"fuse3", "libc6"} < depends and any(name.startswith("libfuse3") for name in depends)

    machine.run("dpkg", "--no-triggers", "--install", package)
    machine.run("umount", "--lazy", BUILD)
    assert ", stripped" in machine.run("file", "/usr/bin/bvpfs").text
    listed = machine.run("dpkg", "--listfiles", "bvpfs").text.split()
    assert {
        "/usr/sbin/mount.bvpfs",
        "/usr/sbin/mount.fuse.bvpfs",
        "/usr/lib/systemd/system/bvpfs@.service",
        "/usr/lib/systemd/user/bvpfs@.service",
        "/usr/share/man/man1/bvpfs.1.gz",
        "/usr/share/bash-completion/completions/bvpfs",
        "/usr/share/zsh/vendor-completions/_bvpfs",
        "/usr/share/doc/bvpfs/copyright",
        "/usr/share/doc/bvpfs/docs/system.md",
    } < set(listed)
    assert 'ExecStart="/usr/bin/bvpfs" ' in (machine / "usr/lib/systemd/user/bvpfs@.service").read_text()

    for user, command in [("root", ["mount", "-t", "bvpfs"]), (USER, ["/usr/bin/bvpfs", "mount"])]:
        machine.run(*command, "/srv/head.bvp", machine.folder(f"/mnt/{user}", user), user=user)
        assert_readable(machine, f"/mnt/{user}", user)
        machine.run("bvpfs", "unmount", f"/mnt/{user}", user=user)

    # What the system unit does at its first start.
    for line in re.findall(
        r"^ExecStartPre=\+(.*)", (machine / "usr/lib/systemd/system/bvpfs@.service").read_text(), re.M
    ):
        machine.run("sh", "-c", line)
    assert "/var/cache/bvpfs" in our_files(machine)
    machine.run("dpkg", "--no-triggers", "--purge", "bvpfs")
    assert our_files(machine) == []
    assert "bvpfs" not in (machine / "etc/passwd").read_text() + (machine / "etc/group").read_text()


def test_an_install_in_a_home_folder_stays_there(bare_machine):
    machine, prefix = bare_machine, f"/home/{USER}/.local"
    before = our_files(machine)
    machine.install(prefix)
    assert our_files(machine) == before
    assert f'"{prefix}/bin/bvpfs"' in (machine / prefix / "share/systemd/user/bvpfs@.service").read_text()
    machine.run(f"{prefix}/sbin/mount.bvpfs", "/srv/head.bvp", machine.folder("/mnt/head", USER), user=USER)
    assert_readable(machine, "/mnt/head", USER)

    machine.run("sh", "-c", f"xargs rm < {BUILD}/install_manifest.txt")
    assert machine.run("find", prefix, "-not", "-type", "d").text == ""
