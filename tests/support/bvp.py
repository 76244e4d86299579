"""A naive BVP writer, for assets that pack would never make. It shares no code with the product."""

import json
import struct
import zipfile

import numpy as np

SAF_SIGNATURE = b"\xabSAF 10\xbb\r\n\x1a\n"


def lz4s(data):
    """Encodes runs of one byte as matches, and all else as literals."""

    def length_bytes(length):
        return b"" if length < 15 else b"\xff" * ((length - 15) // 255) + bytes([(length - 15) % 255])

    def sequence(literals, match):
        token = bytes([min(len(literals), 15) << 4 | min(match, 15)])
        return token + length_bytes(len(literals)) + literals + b"\x01\x00" + length_bytes(match)

    values = np.frombuffer(data, np.uint8)
    starts = np.concatenate([[0], np.flatnonzero(np.diff(values)) + 1, [len(data)]])
    parts, done = [], 0
    for run in np.flatnonzero(np.diff(starts) > 8):
        parts.append(sequence(data[done : starts[run] + 1], int(starts[run + 1] - starts[run] - 1)))
        done = starts[run + 1]
    if done < len(data):
        parts.append(sequence(data[done:], 0))
    return b"".join(parts) + b"\0"


def mono_format(dtype, count=1):
    dtype = np.dtype(dtype)
    return {
        "family": "mono",
        "count": count,
        "size": dtype.itemsize,
        "type": dtype.kind,
        "microblockSize": dtype.itemsize * count,
        "microblockDimensions": [1, 1, 1],
    }


def noise(shape, dtype=np.uint8, seed=0):
    """Random voxels, indexed [z, y, x]."""
    count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(np.random.default_rng(seed).bytes(count), dtype).reshape(shape)


class Asset:
    """An asset of one format. Change `manifest` and `members` freely before writing it."""

    def __init__(self, dtype=np.uint8, count=1):
        self.blocks = []
        self.members = {}
        self.manifest = {
            "asset": {"version": "1.0"},
            "formats": [mono_format(dtype, count)],
            "modalities": [],
            "blocks": self.blocks,
        }

    @classmethod
    def of(cls, voxels, edge=16, name="ct", encoding="lz4s"):
        """`voxels`, indexed [z, y, x] or [z, y, x, component], in cubes. The root is the last block."""
        asset = cls(voxels.dtype, voxels.shape[3] if voxels.ndim == 4 else 1)
        depth, height, width = voxels.shape[:3]
        placements = [
            ((x, y, z), asset.leaf(voxels[z : z + edge, y : y + edge, x : x + edge], encoding))
            for z in range(0, depth, edge)
            for y in range(0, height, edge)
            for x in range(0, width, edge)
        ]
        return asset.modality(asset.parent((width, height, depth), placements), name)

    def leaf(self, voxels, encoding="lz4s"):
        path = f"blocks/{len(self.blocks)}"
        self.members[path] = lz4s(voxels.tobytes()) if encoding == "lz4s" else voxels.tobytes()
        self.blocks.append(
            {"dimensions": list(voxels.shape[2::-1]), "format": 0, "data": path, "encoding": encoding}
        )
        return len(self.blocks) - 1

    def parent(self, dimensions, placements):
        listed = [{"position": list(position), "block": block} for position, block in placements]
        self.blocks.append({"dimensions": list(dimensions), "format": 0, "placements": listed})
        return len(self.blocks) - 1

    def modality(self, block, name="ct", **fields):
        self.manifest["modalities"].append({"block": block, "name": name, **fields})
        return self

    def files(self):
        return {"manifest.json": json.dumps(self.manifest).encode(), **self.members}

    def write(self, path):
        """As SAF or ZIP if the path ends so, and otherwise as a folder."""
        files = self.files()
        if path.suffix in (".saf", ".bvp"):
            index = json.dumps([{"path": name, "size": len(data)} for name, data in files.items()]).encode()
            path.write_bytes(SAF_SIGNATURE + struct.pack("<I", len(index)) + index + b"".join(files.values()))
        elif path.suffix == ".zip":
            with zipfile.ZipFile(path, "w") as archive:
                for name, data in files.items():
                    archive.writestr(name, data)
        else:
            for name, data in files.items():
                (path / name).parent.mkdir(parents=True, exist_ok=True)
                (path / name).write_bytes(data)
        return path
