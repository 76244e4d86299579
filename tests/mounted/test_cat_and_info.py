import json
import subprocess

import numpy as np
import pytest
from support.program import BVPFS, run


@pytest.mark.parametrize(
    ("options", "level", "part"),
    [
        ("", 0, np.s_[:]),
        ("--level 1", 1, np.s_[:]),
        ("--frame 2", 0, np.s_[2]),
        ("--region 1:8,2:3,4:", 0, np.s_[:, 4:, 2:3, 1:8]),
        ("--level 1 --frame 1 --region :2,:,1:3", 1, np.s_[1, 1:3, :, :2]),
    ],
)
def test_cat_selects_and_converts(animation, options, level, part):
    source, levels = animation
    voxels = levels[level][part]
    assert run("cat", source, "--modality", "beat", *options.split()).stdout == voxels.tobytes()
    converted = run("cat", source, "--modality", 1, "--as", "float32", *options.split())
    assert converted.stdout == voxels.astype(np.float32).tobytes()


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--modality mr", 1, "choose from ct, beat"),
        ("--level 1", 1, "no level 1"),
        ("--modality beat --frame 3", 1, "no frame 3"),
        ("--region 0:3,:,:", 1, "outside the volume, which is 2x2x2"),
        ("--as uint8", 1, "uint8"),
        ("--region 0:1", 2, "X0:X1,Y0:Y1,Z0:Z1"),
        ("--region 1:1,:,:", 2, "is empty"),
        ("--level -1", 2, "--level"),
        ("--as text", 2, "--as"),
        ("--cache-size much", 2, "--cache-size"),
        ("--colour", 2, "--colour"),
    ],
)
def test_cat_refuses(animation, options, status, message):
    result = run("cat", animation[0], *options.split(), status=status)
    assert message in result.stderr and result.stdout == b""


def test_cat_fails_if_its_output_does(animation):
    with open("/dev/full", "wb") as full:
        result = subprocess.run([BVPFS, "cat", animation[0]], stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1 and b"No space left" in result.stderr


def test_info(animation):
    lines = [" ".join(line.split()) for line in run("info", animation[0]).stdout.decode().splitlines()]
    assert {"ct: int16", "beat: int16, 3 frames", "level1 5x4x3 360 B spacing 1, 2, 4 mm"} <= set(lines)
    modalities = json.loads(run("info", animation[0], "--json").stdout)["modalities"]
    assert [modality["name"] for modality in modalities] == ["ct", "beat"]
    assert [level["dimensions"] for level in modalities[1]["levels"]] == [[9, 7, 6], [5, 4, 3]]
    assert [level["bytes"] for level in modalities[1]["levels"]] == [level.nbytes for level in animation[1]]
