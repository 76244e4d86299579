"""Volumes with known values and geometry, and a way to get them into and out of bvpfs.

Arrays are indexed [frame, z, y, x, component]. Affines map (x, y, z, 1) to LPS millimetres.
"""

import json
from dataclasses import dataclass, field

import numpy as np
from support.program import run

SCALARS = "uint8 int8 uint16 int16 uint32 int32 uint64 int64 float32 float64".split()
FLIP_XY = np.diag([-1.0, -1, 1, 1])  # between LPS and RAS


def affine_of(matrix, origin=(0, 0, 0)):
    affine = np.eye(4)
    affine[:3, :3] = matrix
    affine[:3, 3] = origin
    return affine


def rotation(seed):
    matrix = np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))[0]
    return matrix * np.linalg.det(matrix)


SPACING = np.diag([0.7, 1.25, 2.5])
ORIGIN = (-12.5, 30.25, 7)
ANY = np.eye(4)  # the affine of a file that has none
UPRIGHT = affine_of(SPACING, ORIGIN)
OBLIQUE = affine_of(rotation(1) @ SPACING, ORIGIN)
MIRRORED = affine_of(rotation(2) @ SPACING @ np.diag([1, -1, 1]), ORIGIN)
SAGITTAL = affine_of(SPACING[[2, 0, 1]], ORIGIN)
SHEARED = affine_of(SPACING + [[0, 0, 0], [0, 0, 0.9], [0, 0, 0]], ORIGIN)


def noise(dtype, shape=(1, 5, 7, 9, 1), seed=0):
    """Values from all over the type's range. Floats are finite."""
    generator = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return (generator.normal(size=shape) * 1000).astype(dtype)
    limits = np.iinfo(dtype)
    values = generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    values.flat[:2] = limits.min, limits.max
    return values


@dataclass
class Volume:
    values: np.ndarray
    affine: np.ndarray = field(default_factory=UPRIGHT.copy)
    scale: tuple = (1, 0)
    seconds: float | None = None

    @property
    def frames(self):
        return self.values.shape[0]

    @property
    def components(self):
        return self.values.shape[4]

    @property
    def spacing(self):
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def real_values(self):
        return self.values if self.scale == (1, 0) else self.values * self.scale[0] + self.scale[1]

    def write_nrrd(self, path):
        def vector(column):
            return "({},{},{})".format(*map(float, self.affine[:3, column]))

        name = {"float32": "float", "float64": "double"}.get(self.values.dtype.name, self.values.dtype.name)
        header = f"""NRRD0004
type: {name}
dimension: 5
sizes: {" ".join(map(str, self.values.shape[::-1]))}
space: LPS
space directions: none {vector(0)} {vector(1)} {vector(2)} none
space origin: {vector(3)}
spacings: nan nan nan nan {self.seconds or "nan"}
endian: little
encoding: raw
scl_slope:={self.scale[0]}
scl_inter:={self.scale[1]}

"""
        path.write_bytes(header.encode() + self.values.tobytes())
        return path


def described(facts, data):
    """The Volume that a volume.json and its voxels stand for."""
    scalar, _, components = facts["type"].partition("x")
    values = np.frombuffer(data, scalar).reshape(
        facts["frames"], *facts["dimensions"][::-1], int(components or 1)
    )
    affine = affine_of(np.transpose(facts["direction"]) * (facts["spacing"] or 1), facts["origin"])
    scale = (facts["scale"]["slope"], facts["scale"]["intercept"]) if facts["scale"] else (1, 0)
    return Volume(values, affine, scale, facts["frame_seconds"])


def facts_of(folder):
    return json.loads((folder / "volume.json").read_text())


def read_level(folder):
    return described(facts_of(folder), (folder / "volume.raw").read_bytes())


def pack_volumes(volumes, folder, *options):
    """Packs a dictionary of Volumes as the modalities of one asset."""
    inputs = [f"{name}={volume.write_nrrd(folder / f'{name}.nrrd')}" for name, volume in volumes.items()]
    run("pack", *inputs, *options, "-o", folder / "asset.bvp")
    return folder / "asset.bvp"


def special_floats(dtype):
    values = noise(dtype)
    values.flat[:5] = np.nan, np.inf, -np.inf, -0.0, np.finfo(dtype).smallest_subnormal
    return values


def refusal(path, *options, status=1):
    """The one line with which packing `path` fails."""
    output = path.parent / "refused.bvp"
    lines = run("pack", path, *options, "-o", output, status=status).stderr.splitlines()
    assert path.name in lines[-1] and all(line.startswith("bvpfs: ") for line in lines), lines
    assert not output.exists()
    return lines[-1]
