"""The asset that the tests of system integration mount."""

from support.bvp import Asset, noise

VOXELS = noise((20, 24, 28))
RAW = "ct/level0/volume.raw"


def write_sample(path):
    return Asset.of(VOXELS).write(path)


def assert_readable(machine, mountpoint, user="root"):
    assert machine.run("cat", f"{mountpoint}/{RAW}", user=user).stdout == VOXELS.tobytes()
