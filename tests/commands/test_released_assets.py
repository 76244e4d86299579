"""Assets that a released `pack` wrote must open, whole, for ever. Add to released/, and never change it.

Each is `pack ramp=ramp.npy --spacing 0.5,1,2 --block 8x8x4 --levels 2 --differential` of ramp(), with the
codec and container in its name. From series 2 on, the manifest and the index have checksums.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from support.program import run


def ramp():
    """Two frames that differ in one voxel. All values are multiples of 8, so that averages are exact."""
    z, y, x = np.mgrid[:4, :8, :16]
    frames = np.stack([x * 8 + y * y * 64 + z * x * 256] * 2).astype("<i2")
    frames[1, 2, 3, 4] = -800
    return frames


@pytest.mark.parametrize(
    "name", ["1-lz4s.bvp", "1-deflate.zip", "1-zstd.bvp", "2-lz4s.bvp", "2-deflate.zip", "2-zstd"]
)
def test_it_still_opens(name):
    asset = Path(__file__).parent / "released" / name
    halved = ramp().reshape(2, 2, 2, 4, 2, 8, 2).mean((2, 4, 6)).astype("<i2")
    run("verify", asset)
    assert run("cat", asset).stdout == ramp().tobytes()
    assert run("cat", asset, "--level", 1).stdout == halved.tobytes()
    coarse = json.loads(run("info", asset, "--json").stdout)["modalities"][0]["levels"][1]
    assert (coarse["spacing"], coarse["origin"], coarse["frames"]) == ([1, 2, 4], [0.25, 0.5, 1], 2)
