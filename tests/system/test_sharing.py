"""mount(8) and fstab, and who may read a mount."""

import pytest
from support.machine import USER
from support.sample import RAW, assert_readable, write_sample


@pytest.mark.parametrize("kind", ["bvpfs", "fuse.bvpfs"])
def test_fstab(machine, kind):
    write_sample(machine / "srv/my head, 2.bvp")
    machine.folder("/mnt/my head")
    options = "defaults,_netdev,nofail,relatime,x-systemd.automount,x-systemd.idle-timeout=60,cache_size=64M"
    (machine / "etc/fstab").write_text(
        rf"/srv/my\040head,\0402.bvp /mnt/my\040head {kind} {options} 0 0" + "\n"
    )
    machine.run("mount", "--fake", "/mnt/my head")
    assert machine.mounts() == []
    for _ in range(2):
        machine.run("mount", "-a")
    [line] = machine.mounts()
    assert {"ro", "nosuid", "nodev", "default_permissions"} <= set(line.split()[3].split(","))
    assert_readable(machine, "/mnt/my head")
    machine.run("umount", "/mnt/my head")
    machine.wait_until_gone()


def test_an_fstab_line_for_users(machine):
    machine.folder("/mnt/head", USER)
    (machine / "etc/fstab").write_text("/srv/head.bvp /mnt/head fuse.bvpfs noauto,user 0 0\n")
    machine.run("mount", "/mnt/head", user=USER)
    assert_readable(machine, "/mnt/head", USER)
    machine.run("umount", "/mnt/head", user=USER)
    machine.wait_until_gone()


def test_mount_passes_on_errors_and_sloppiness(machine):
    command = ["mount", "-t", "bvpfs", "-o", "cache-sise=1G", "/srv/head.bvp", machine.folder("/mnt/head")]
    assert "did you mean 'cache-size'" in machine.run(*command, status=2).stderr
    machine.run(*command, "-s")
    assert_readable(machine, "/mnt/head")


def test_a_mount_is_private_by_default(machine, user, mountpoint):
    machine.run("bvpfs", "mount", "/srv/head.bvp", mountpoint, "-o", "umask=0", user=user)
    for other in {"root", USER, "daemon"} - {user}:
        assert "Permission denied" in machine.run("cat", f"{mountpoint}/{RAW}", user=other, status=1).stderr


@pytest.mark.parametrize(
    ("options", "mode", "readers"),
    [
        ("", "444", {"daemon", "bin", "sys"}),
        ("uid=daemon,gid=bin,umask=027", "440", {"daemon", "bin"}),
        ("uid=1,gid=2,umask=077", "400", {"daemon"}),
    ],
)
def test_the_kernel_enforces_a_shared_mounts_permissions(machine, user, mountpoint, options, mode, readers):
    (machine / "etc/fuse.conf").write_text("user_allow_other\n")
    machine.run("bvpfs", "mount", "/srv/head.bvp", mountpoint, "-o", f"allow_other,{options}", user=user)
    assert machine.run("stat", "-c", "%a", f"{mountpoint}/{RAW}").text.strip() == mode
    for reader in readers:
        assert_readable(machine, mountpoint, reader)
    for other in {"daemon", "bin", "sys"} - readers:
        assert "Permission denied" in machine.run("cat", f"{mountpoint}/{RAW}", user=other, status=1).stderr
    assert "Read-only" in machine.run("touch", f"{mountpoint}/new", status=1).stderr


def test_a_found_asset_is_open_only_to_those_who_could_read_it(machine):
    for folder in ("/srv/volumes", "/srv/private"):
        machine.folder(folder)
    for name in ["public", "secret", "owned", "grouped", "granted", "barred", "../private/hidden"]:
        write_sample(machine / f"srv/volumes/{name}.bvp")
    write_sample(machine / "srv/volumes/folder")
    write_sample(machine / "srv/volumes/partly")
    machine.run(
        "sh",
        "-ec",
        """cd /srv/volumes; chmod 700 ../private; ln -s ../private/hidden.bvp link.bvp
        chmod 600 secret.bvp owned.bvp granted.bvp folder/blocks/1; chown daemon owned.bvp
        chgrp bin grouped.bvp; chmod 640 grouped.bvp; usermod -aG bin sys
        setfacl -m u:sys:r granted.bvp; setfacl -m u:sys:- barred.bvp partly/blocks/2""",
    )
    everyone = {"root", "daemon", "bin", "sys"}
    readers = {
        "public": everyone,
        "owned": {"root", "daemon"},
        "grouped": {"root", "bin", "sys"},
        "granted": {"root", "sys"},
        **dict.fromkeys(["barred", "partly"], everyone - {"sys"}),
        **dict.fromkeys(["secret", "link", "folder"], {"root"}),
    }
    machine.run("bvpfs", "mount", "/srv/volumes", machine.folder("/mnt/all"), "-o", "allow_other")

    def can(user, *words):
        return machine.run(*words, user=user, status=None).returncode == 0

    for name, allowed in readers.items():
        assert_readable(machine, f"/mnt/all/{name}")  # so that the kernel has it cached
        for words in (["cat", f"/mnt/all/{name}/{RAW}"], ["ls", f"/mnt/all/{name}/"]):
            assert {user for user in everyone if can(user, *words)} == allowed, words
    listed = machine.run("cat", "/mnt/all/.bvpfs/stats.json", user="daemon").text
    assert "public/ct" in listed and "secret" not in listed

    # It goes by the file that is being served, as that is now.
    machine.run("ln", "-sf", "public.bvp", "/srv/volumes/link.bvp")
    assert not can("daemon", "cat", f"/mnt/all/link/{RAW}")
    machine.run("chmod", "600", "/srv/volumes/public.bvp")
    assert not can("daemon", "cat", "/mnt/all/public/manifest.json")

    machine.run("bvpfs", "mount", "/srv/volumes", machine.folder("/mnt/open"), "-o", "allow_other,umask=022")
    assert_readable(machine, "/mnt/open/secret", "daemon")


@pytest.mark.parametrize(("owner", "status"), [("root", 0), (USER, 1)])
def test_a_list_names_its_assets_only_if_no_other_user_can_write_it(machine, owner, status):
    (machine / "srv/list.txt").write_text("head.bvp\n")
    machine.run("chmod", "600", "/srv/head.bvp")
    machine.run("chown", owner, "/srv/list.txt")
    machine.run("bvpfs", "mount", "/srv/list.txt", machine.folder("/mnt/all"), "-o", "allow_other")
    machine.run("cat", f"/mnt/all/head/{RAW}", user=USER, status=status)
