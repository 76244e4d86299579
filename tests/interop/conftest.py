"""The check that every import goes through."""

import itertools

import numpy as np
import pytest
from support.program import run
from volumes import read_level


@pytest.fixture
def imported(tmp_path, mount):
    """imported({path: Volume}) packs the files, checks each against its Volume, and returns folders."""
    numbers = itertools.count()

    def check(expected, *options):
        asset = tmp_path / f"asset{next(numbers)}.bvp"
        inputs = [f"m{index}={path}" for index, path in enumerate(expected)]
        result = run("pack", *inputs, "--levels=1", "--block=4x4x4", *options, "-o", asset)
        assert all(line.startswith("bvpfs: ") for line in result.stderr.splitlines())
        mounted = mount(asset)
        for index, (path, volume) in enumerate(expected.items()):
            found = read_level(mounted / f"m{index}/level0")
            assert found.values.shape == volume.values.shape, path
            if found.scale == volume.scale and found.values.dtype == volume.values.dtype:
                assert found.values.tobytes() == volume.values.tobytes(), path
            else:  # only MINC, whose tools compute real values
                assert ".mnc" in path.name and volume.values.dtype == float, path
                assert found.real_values == pytest.approx(volume.values, rel=1e-12, abs=1e-12), path
            size = np.abs(volume.affine[:3]).max()
            assert found.affine[:3] == pytest.approx(volume.affine[:3], rel=1e-6, abs=size * 1e-7), path
            assert found.seconds == pytest.approx(volume.seconds), path
        return [mounted / f"m{index}" for index in range(len(expected))]

    return check
