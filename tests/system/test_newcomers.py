"""Each first mistake gets one line that says what to do."""

import pytest
from support.machine import USER


def refusal(machine, user, *arguments, status=1):
    result = machine.run("bvpfs", *arguments, user=user, status=status)
    assert result.stdout == b"" and result.stderr.count("\n") == 1, result.stderr
    return result.stderr


def test_mistakes_on_the_command_line(machine, user, mountpoint):
    (machine / "srv/notes.txt").write_text("Scanned on Monday.\n")
    (machine / "srv/head.nrrd").write_bytes(b"NRRD0004\n" + b"# comment\n" * 100 + b"\n" + bytes(100))
    (machine / "srv/head.raw").write_bytes(bytes(range(256)) * 100)
    good = ["mount", "/srv/head.bvp", mountpoint]
    for arguments, status, advice in [
        (["mount", "/srv/head.bvp", "/mnt/missing"], 1, "create it with mkdir"),
        (["mount", mountpoint, "/srv/head.bvp"], 1, "it comes last"),
        (["mount", mountpoint, "https://localhost/head.bvp"], 2, "comes last"),
        (["mount", "/srv/head.bvp"], 2, "SOURCE... MOUNTPOINT"),
        (["mount", "/srv/head.bvp", "/srv"], 1, "would hide the source"),
        (["mount", "/srv/absent.bvp", mountpoint], 1, "/srv/absent.bvp: No such file"),
        (["mount", "ftp://localhost/head.bvp", mountpoint], 2, "http, https or s3"),
        (["mount", "/srv/notes.txt", mountpoint], 1, "bvpfs pack"),
        (["mount", "/srv/head.nrrd", mountpoint], 1, "bvpfs pack"),
        (["mount", "/srv/head.raw", mountpoint], 1, "bvpfs pack"),
        (["mount", "/var/tmp", mountpoint], 1, "bvpfs pack"),
        ([*good, "--cache-sise", "1G"], 2, "did you mean 'cache-size'"),
        ([*good, "-o", "allow_others"], 2, "did you mean 'allow-other'"),
        ([*good, "-o", "cache_size"], 2, "cache_size=SIZE"),
        ([*good, "-o", "cache-size=lots"], 2, "such as 512M"),
        ([*good, "-o", "group=users"], 2, "no mount option 'group'"),
        ([*good, "-o", "umask=099"], 2, "octal"),
        ([*good, "-o", "uid=no-such-user"], 2, "there is no user"),
        (["moutn"], 2, "did you mean 'mount'"),
        (good[1:], 2, "bvpfs mount SOURCE MOUNTPOINT"),
        (["unmount", mountpoint], 1, "is not a bvpfs mount"),
    ]:
        assert advice in refusal(machine, user, *arguments, status=status), arguments
    machine.wait_until_gone()

    machine.run("bvpfs", *good, user=user)
    assert "run 'bvpfs unmount'" in refusal(machine, user, *good)


def test_no_fuse_device(machine, user, mountpoint):
    (machine / "dev/fuse").unlink()
    assert "modprobe fuse" in refusal(machine, user, "mount", "/srv/head.bvp", mountpoint)


@pytest.mark.parametrize(
    ("change", "options", "advice"),
    [
        ("rm /usr/bin/fusermount3", [], "install the fuse3 package"),
        ("chmod 600 /dev/fuse", [], "chmod 666 /dev/fuse"),
        ("chown root /mnt/head", [], "choose a folder of your own"),
        (": > /etc/fuse.conf", ["--allow-other"], "'user_allow_other' in /etc/fuse.conf"),
        (":", ["--run-as", "root"], "only root"),
    ],
)
def test_what_only_an_ordinary_user_meets(machine, change, options, advice):
    machine.folder("/mnt/head", USER)
    machine.run("sh", "-c", change)
    assert advice in refusal(machine, USER, "mount", "/srv/head.bvp", "/mnt/head", *options)


def test_a_container_without_the_right_to_mount(machine):
    command = [
        "setpriv",
        "--bounding-set",
        "-sys_admin",
        "bvpfs",
        "mount",
        "/srv/head.bvp",
        machine.folder("/mnt/head"),
    ]
    assert "--cap-add SYS_ADMIN" in machine.run(*command, status=1).stderr


def test_files_that_the_mount_hides_are_mentioned(machine):
    machine.folder("/mnt/head/data")
    assert "is not empty" in machine.run("bvpfs", "mount", "/srv/head.bvp", "/mnt/head").stderr
