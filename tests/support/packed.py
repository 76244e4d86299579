"""A naive reader of `bvpfs pack` output, from docs/extensions.md. It insists on what bvp2raw needs."""

import json
import re
import struct
import zipfile
import zlib

import numpy as np
import xxhash
import zstandard


def text_checksum(text):
    return xxhash.xxh3_64_hexdigest(text.translate(None, bytes(range(0x21))))


def with_checksum(text, key):
    """Puts the entry in front of the first one of a JSON text."""
    start, _, rest = text.partition(b"{")
    rest = b'",' + rest
    return b'%b{"%b":"%b%b' % (start, key, text_checksum(rest).encode(), rest)


def check_text(text, key):
    entry = re.match(rb'\[?\{\s*"%b":"([0-9a-f]{16})' % key, text)
    assert entry[1].decode() == text_checksum(text[entry.end() :])


def read_members(path):
    """Name to bytes, in the order of the archive."""
    if path.is_dir():
        return {str(file.relative_to(path)): file.read_bytes() for file in path.rglob("*") if file.is_file()}
    data = path.read_bytes()
    if data.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            assert data[-22:-18] == b"PK\5\6"  # where VPT looks for it
            field = archive.infolist()[-1].extra[-12:]
            directory = data[archive.start_dir : data.rindex(field) + 4]
            assert field == struct.pack("<HHQ", 0x5642, 8, xxhash.xxh3_64_intdigest(directory))
            return {name: archive.read(name) for name in archive.namelist()}
    assert data[:12] == b"\xabSAF 10\xbb\r\n\x1a\n"
    offset = 16 + int.from_bytes(data[12:16], "little")
    check_text(data[16:offset], b"BVPFS_indexChecksum")
    members = {}
    for entry in json.loads(data[16:offset]):
        members[entry["path"]] = data[offset : offset + entry["size"]]
        offset += entry["size"]
    assert offset == len(data)
    return members


def unpack_lz4s(data):
    """As strict as bvp2raw: every sequence has an offset that lies inside the output."""
    out = bytearray()
    at = 0

    def length(nibble):
        nonlocal at
        total, more = nibble, nibble == 15
        while more:
            total, more, at = total + data[at], data[at] == 255, at + 1
        return total

    while token := data[at]:
        at += 1
        literals = length(token >> 4)
        out += data[at : at + literals]
        offset = data[at + literals] | data[at + literals + 1] << 8
        at += literals + 2
        match = length(token & 15)
        assert 0 < offset <= len(out)
        start = len(out) - offset
        out += (out[start : start + match] * (match // offset + 1))[:match]
    assert at == len(data) - 1
    return bytes(out)


def unpack_zstd(data, shape):
    contents = zstandard.decompress(data[1:])
    if data[0] == 0:
        return contents
    planes = np.frombuffer(contents, np.uint8).reshape(-1, *shape)
    for bit in range(3):
        if data[0] >> bit & 1:
            planes = planes.cumsum(axis=3 - bit, dtype=np.uint8)
    return planes.transpose(1, 2, 3, 0).tobytes()


class Packed:
    def __init__(self, path):
        self.members = read_members(path)
        check_text(self.members["manifest.json"], b"BVPFS_manifestChecksum")
        self.manifest = json.loads(self.members["manifest.json"])
        self.blocks = self.manifest["blocks"]
        self.modalities = self.manifest["modalities"]
        self.leaves = [block for block in self.blocks if "data" in block]
        self.required = self.manifest["asset"].get("extensionsRequired", [])
        assert {leaf["data"] for leaf in self.leaves} == self.members.keys() - {"manifest.json"}

    def leaf_bytes(self, leaf):
        data = self.members[leaf["data"]]
        assert leaf["placements"] == [] and xxhash.xxh3_64_hexdigest(data) == leaf["BVPFS_xxh3"]
        assert leaf["encoding"] in ["raw", "lz4s", *self.required]
        unpack = {
            "raw": bytes,
            "lz4s": unpack_lz4s,
            "BVPFS_deflate": lambda data: zlib.decompress(data, -15),
            "BVPFS_zstd": lambda data: unpack_zstd(data, leaf["dimensions"][::-1]),
        }
        contents = np.frombuffer(unpack[leaf["encoding"]](data), np.uint8)
        if "BVPFS_base" not in leaf:
            return contents
        base = self.blocks[leaf["BVPFS_base"]]
        assert "BVPFS_differential" in self.required and "BVPFS_base" not in base
        assert (base["dimensions"], base["format"]) == (leaf["dimensions"], leaf["format"])
        return contents ^ self.leaf_bytes(base)

    def assemble(self, root):
        form = self.manifest["formats"][root["format"]]
        volume = np.empty((*root["dimensions"][::-1], form["count"]), f"<{form['type']}{form['size']}")
        covered = np.zeros(volume.shape[:3], np.uint8)
        for placement in root["placements"]:
            leaf = self.blocks[placement["block"]]
            assert leaf["format"] == root["format"]
            (x, y, z), (width, height, depth) = placement["position"], leaf["dimensions"]
            cell = np.s_[z : z + depth, y : y + height, x : x + width]
            volume[cell] = self.leaf_bytes(leaf).view(volume.dtype).reshape(depth, height, width, -1)
            covered[cell] += 1
        assert (covered == 1).all()
        return volume

    def chain(self, block, key):
        chain = [block]
        while key in chain[-1]:
            chain.append(self.blocks[chain[-1][key]])
        return chain

    def roots(self, modality=0):
        """For each level, the root of each frame."""
        frames = self.chain(self.blocks[self.modalities[modality]["block"]], "BVPFS_next")
        return list(zip(*(self.chain(frame, "BVPFS_coarser") for frame in frames), strict=True))

    def levels(self, modality=0):
        """For each level, an array indexed by frame, z, y, x and component."""
        return [np.stack([self.assemble(root) for root in frames]) for frames in self.roots(modality)]
