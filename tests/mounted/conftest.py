import numpy as np
import pytest
from support.bvp import Asset, noise
from support.program import run


@pytest.fixture
def refusal(tmp_path, fuse):
    """refusal(SOURCE) is the one line with which both `info` and `mount` fail."""

    def refuse(source):
        message = run("info", source, status=1).stderr
        (tmp_path / "never").mkdir(exist_ok=True)
        assert run("mount", "-f", source, tmp_path / "never", status=1, timeout=30).stderr == message
        assert message.count("\n") == 1 and source.name in message
        return message

    return refuse


@pytest.fixture
def animation(tmp_path):
    """An asset whose second modality, "beat", has three frames and two levels; and those, as [t, z, y, x]."""
    levels = [noise((3, 6, 7, 9), np.int16), noise((3, 3, 4, 5), np.int16, seed=1)]
    asset = Asset.of(noise((2, 2, 2), np.int16))
    following = {}
    for frame in 2, 1, 0:
        coarser = asset.leaf(levels[1][frame])
        root = asset.leaf(levels[0][frame])
        asset.blocks[root].update(following, BVPFS_coarser=coarser)
        following = {"BVPFS_next": root}
    return asset.modality(root, "beat", voxelSize=[0.5, 1, 2]).write(tmp_path / "beat.bvp"), levels
