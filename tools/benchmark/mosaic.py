"""Volumes of any size, tiled from small real ones.

Each tile is cut from a source at a shift of its own, so no two blocks are alike unless they
are empty, and neighbouring tiles come from different sources, so no codec finds a tile in the one before.
"""

import gzip
import itertools
import re
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt
from settings import BenchmarkError

Voxels = npt.NDArray[np.uint8]  # indexed z, y, x
Size = tuple[int, int, int]  # x, y, z

MRICRON = Path("/usr/share/mricron/templates")
TILE = (32, 128, 128)  # z, y, x
SHIFTS = 16  # along each axis: the smallest block edge that the benchmark uses


def synthetic_sources() -> list[Voxels]:
    """Noisy balls of several sizes in empty space."""
    random = np.random.default_rng(1)
    z, y, x = np.ogrid[-24:24, -72:72, -72:72]
    distance = np.sqrt(x * x + y * y + z * z)
    return [
        np.where(distance < radius, 200 - distance + random.integers(0, 4, distance.shape), 0).astype(
            np.uint8
        )
        for radius in range(30, 74, 4)
    ]


def mricron_sources() -> list[Voxels]:
    """The 8-bit scans and atlases of Debian's mricron-data."""
    sources = []
    for path in sorted(MRICRON.glob("*.nii.gz")):
        data = gzip.decompress(path.read_bytes())
        x, y, z = struct.unpack_from("<3h", data, 42)
        (bits,) = struct.unpack_from("<h", data, 72)
        if bits == 8:
            sources.append(np.frombuffer(data[-x * y * z :], np.uint8).reshape(z, y, x))
    return sources


def folder_sources(folder: Path) -> list[Voxels]:
    """The files named like skull_256x256x256_uint8.raw, plain or as .raw.lz4."""
    sources = []
    for path in sorted(folder.iterdir()):
        if match := re.search(r"(\d+)x(\d+)x(\d+).*uint8\.raw(\.lz4)?$", path.name):
            data = subprocess.check_output(["lz4", "-dc", path.resolve()]) if match[4] else path.read_bytes()
            x, y, z = map(int, match.groups()[:3])
            if len(data) != x * y * z:
                raise BenchmarkError(f"{path} holds {len(data)} bytes, but its name says {x * y * z}")
            sources.append(np.frombuffer(data, np.uint8).reshape(z, y, x))
    return sources


BUILT_IN = {"synthetic": synthetic_sources, "mricron": mricron_sources}


def load_sources(name: str) -> list[Voxels]:
    """`name` is one of BUILT_IN, or a folder."""
    sources = BUILT_IN[name]() if name in BUILT_IN else folder_sources(Path(name))
    if not any(map(fills_a_tile, sources)):
        raise BenchmarkError(
            f"{name}: found no volume named like skull_256x256x256_uint8.raw, 90 voxels wide or more"
        )
    return sources


def fills_a_tile(source: Voxels) -> bool:
    """Nearly: a smaller source would repeat inside each tile."""
    return min(source.shape[1:]) >= 0.7 * TILE[1]


def enlarged(source: Voxels) -> Voxels:
    """The source, repeated where it is too small for a tile at every shift."""
    missing = [max(0, edge + SHIFTS - size) for edge, size in zip(TILE, source.shape, strict=True)]
    return np.pad(source, [(0, count) for count in missing], "wrap")


def tiles(sources: list[Voxels]) -> Iterator[Voxels]:
    sources = [enlarged(source) for source in sources if fills_a_tile(source)]
    random = np.random.default_rng(1)
    for use in itertools.count():
        shift = use * 1237  # odd, so that every shift comes once before any comes twice
        for source in sources:
            z, y, x = (
                shift // SHIFTS**axis % SHIFTS
                + SHIFTS * int(random.integers((source.shape[axis] - edge) // SHIFTS))
                for axis, edge in enumerate(TILE)
            )
            yield source[z : z + TILE[0], y : y + TILE[1], x : x + TILE[2]]


def as_type(slab: Voxels, voxel_type: str) -> npt.NDArray[np.generic]:
    if voxel_type == "uint8":
        return slab
    value = np.arange(256)
    tables: dict[str, npt.NDArray[np.generic]] = {
        "uint16": (value * 16 + value % 13).astype("<u2"),  # 12 bits, as from a scanner
        "float32": (value / 255).astype("<f4"),
        "uint32": (value // 32 * 1_000_003).astype("<u4"),  # a few labels with large numbers
        "uint8x3": np.stack([value, value * 3 // 4, value // 2], axis=1).astype(np.uint8),
    }
    return tables[voxel_type].take(slab, axis=0)


def slabs(sources: list[Voxels], size: Size) -> Iterator[Voxels]:
    """The mosaic from front to back. Each slab is overwritten by the next."""
    depth, height, width = TILE
    slab = np.empty((depth, size[1], size[0]), np.uint8)
    supply = tiles(sources)
    for z in range(0, size[2], depth):
        for y, x in itertools.product(range(0, size[1], height), range(0, size[0], width)):
            slab[:, y : y + height, x : x + width] = next(supply)[:, : size[1] - y, : size[0] - x]
        yield slab[: size[2] - z]


def write_mosaic(path: Path, sources: list[Voxels], size: Size, voxel_type: str) -> None:
    with path.open("wb") as file:
        for slab in slabs(sources, size):
            for plane in slab:
                file.write(as_type(plane, voxel_type).data)
