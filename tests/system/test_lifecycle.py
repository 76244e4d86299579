"""Starting, stopping and crashing, as root and as an ordinary user."""

import socket

import numpy as np
import pytest
from support.bvp import Asset, noise
from support.program import wait_until
from support.sample import RAW, assert_readable, write_sample


def listen(machine, path):
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    listener.bind(str(machine / path))
    (machine / path).chmod(0o666)
    listener.settimeout(20)
    return listener


def test_mount_returns_when_files_can_be_read_and_unmount_leaves_nothing(machine, user, mountpoint):
    assert machine.run("bvpfs", "mount", "/srv/head.bvp", mountpoint, user=user).stderr == ""
    assert_readable(machine, mountpoint, user)
    machine.run("bvpfs", "unmount", mountpoint + "/", user=user)
    machine.wait_until_gone()


def test_readiness_comes_only_once_files_can_be_read(machine, user, mountpoint):
    with listen(machine, "run/notify") as manager:
        command = ["bvpfs", "mount", "-f", "/srv/head.bvp", mountpoint]
        server = machine.start(*command, user=user, NOTIFY_SOCKET="/run/notify")
        assert manager.recv(100) == b"READY=1"
        assert len(machine.mounts()) == 1
        assert_readable(machine, mountpoint, user)
        machine.run("kill", machine.server(mountpoint, user))
        assert manager.recv(100) == b"STOPPING=1"
        assert server.wait(20) == 0

        (machine / "srv/head.bvp").write_bytes(b"\xabSAF")
        machine.run(*command, user=user, status=1, NOTIFY_SOCKET="/run/notify")
        manager.setblocking(False)
        with pytest.raises(BlockingIOError):
            manager.recv(100)


def test_sigterm_during_heavy_reading_unmounts_cleanly(machine, user, mountpoint):
    voxels = noise((64, 64, 64))
    asset = Asset()
    leaf = asset.leaf(voxels)
    layers = asset.parent((64, 64, 64 * 1024), [((0, 0, 64 * z), leaf) for z in range(1024)])
    asset.modality(asset.parent((64, 64, 64 << 20), [((0, 0, z << 16), layers) for z in range(1024)]))
    asset.write(machine / "srv/long.bvp")
    server = machine.start("bvpfs", "mount", "-f", "/srv/long.bvp", mountpoint, user=user)
    wait_until(machine.mounts)

    whole = f"dd if={mountpoint}/{RAW} of=/dev/null bs=1M"
    readers = [machine.start(*f"{whole} skip={n << 15}".split(), user=user) for n in range(3)]
    checked = machine.start(*f"dd if={mountpoint}/{RAW} of=/tmp/read bs=4k skip=64000".split(), user=user)
    wait_until(lambda: (machine / "tmp/read").exists() and (machine / "tmp/read").stat().st_size > 4 << 20)
    machine.run("kill", machine.server(mountpoint, user))

    assert server.wait(20) == 0
    assert server.stderr.read() == b""
    assert [reader.wait(20) for reader in [*readers, checked]] == [1] * 4  # an error, not an early end
    read = np.fromfile(machine / "tmp/read", np.uint8)
    assert np.array_equal(read, np.resize(voxels, read.size))
    machine.wait_until_gone()


@pytest.mark.parametrize("then", ["mount", "unmount"])
def test_a_dead_mount_is_cleared(machine, user, mountpoint, then):
    machine.run("bvpfs", "mount", "/srv/head.bvp", mountpoint, user=user)
    machine.start("sh", "-c", f"cd {mountpoint} && touch /tmp/inside && sleep 100", user=user)
    wait_until((machine / "tmp/inside").exists)
    machine.run("kill", "-KILL", machine.server(mountpoint, user))
    machine.run("cat", f"{mountpoint}/{RAW}", user=user, status=1)
    if then == "mount":
        assert (
            "cleared a dead mount"
            in machine.run("bvpfs", "mount", "/srv/head.bvp", mountpoint, user=user).stderr
        )
        assert len(machine.mounts()) == 1
        assert_readable(machine, mountpoint, user)
    machine.run("bvpfs", "unmount", mountpoint, user=user)
    machine.wait_until_gone()


def test_a_mount_in_use_can_be_detached_and_its_end_spares_the_next(machine, user, mountpoint):
    machine.run("bvpfs", "mount", "/srv/head.bvp", mountpoint, user=user)
    first = machine.server(mountpoint, user)
    machine.start("sh", "-c", f"cd {mountpoint} && touch /tmp/inside && sleep 100", user=user)
    wait_until((machine / "tmp/inside").exists)
    refusal = machine.run("bvpfs", "unmount", mountpoint, user=user, status=1).stderr
    assert "is busy" in refusal and "--lazy" in refusal

    machine.run("bvpfs", "unmount", "--lazy", mountpoint, user=user)
    machine.run("bvpfs", "mount", "/srv/head.bvp", mountpoint, user=user)
    machine.run("kill", first)
    wait_until(lambda: not (machine / f"proc/{first}").exists())
    assert_readable(machine, mountpoint, user)


def test_a_daemon_logs_to_syslog(machine, user, mountpoint):
    write_sample(machine / "srv/other.bvp")
    (machine / "srv/broken.bvp").write_text("not an asset")
    with listen(machine, "dev/log") as syslog:
        machine.run("bvpfs", "mount", "/srv", mountpoint, user=user)
        machine.run("ls", f"{mountpoint}/broken", user=user)
        message = syslog.recv(1000).decode()
    daemon_error = "<27>"
    assert message.startswith(daemon_error) and " bvpfs[" in message and "broken.bvp" in message
