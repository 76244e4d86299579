"""Seeds for the fuzz target `import`: a tiny volume in each format."""

import bz2
import gzip
import struct
import zlib

VOXELS = bytes(range(48))  # 2x3x4 int16
NRRD = b"""NRRD0004
type: short
dimension: 3
sizes: 2 3 4
space: RAS
space directions: (1,0,0) (0,2,0) (0,0,3)
Segment0_LabelValue:=1
endian: big
encoding: %s

"""
METAIMAGE = b"""NDims = 3
DimSize = 2 3 4
ElementSpacing = 1 2 3
CompressedData = True
ElementType = MET_SHORT
ElementDataFile = LOCAL
"""


def nifti():
    header = bytearray(352)
    struct.pack_into("<i36x8h14x2h2x11f", header, 0, 348, 3, 2, 3, 4, 1, 1, 1, 1, 4, 16, *[1] * 8, 352, 2, 1)
    struct.pack_into("<h90x4s", header, 252, 1, b"n+1")
    return bytes(header) + VOXELS


def mrc():
    header = bytearray(1024)
    struct.pack_into("<10i6f3i", header, 0, 2, 3, 4, 1, 0, 0, 0, 2, 3, 4, 1, 1, 1, 90, 90, 90, 2, 1, 3)
    header[208:212] = b"MAP "
    return bytes(header) + VOXELS


def numpy():
    header = b"{'descr': '>f2', 'fortran_order': True, 'shape': (2, 3, 4), }\n"
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + VOXELS


def minc1():
    def words(*numbers):
        return struct.pack(f">{len(numbers)}I", *numbers)

    def name(text):
        return words(len(text)) + text + bytes(-len(text) % 4)

    header = b"CDF\1" + words(4, 10, 3)
    header += name(b"zspace") + words(0) + name(b"yspace") + words(3) + name(b"xspace") + words(2)
    header += words(0, 0, 11, 3) + name(b"image") + words(3, 0, 1, 2, 12, 1)
    header += name(b"signtype") + words(2) + name(b"unsigned") + words(3, 12, 256)
    for text, start in (b"image-min", 268), (b"image-max", 276):
        header += name(text) + words(1, 0, 0, 0, 6, 8, start)
    return header.ljust(256, b"\0") + (VOXELS[:12] + struct.pack(">2d", 0, 1)) * 4


def tiff(description):
    tags = {256: 2, 257: 3, 258: 16, 262: 1, 270: 200, 273: 150, 278: 3, 279: 12}
    entries = [
        (tag, 2, len(description), value) if tag == 270 else (tag, 4, 1, value) for tag, value in tags.items()
    ]
    header = (
        b"II*\0"
        + struct.pack("<IH", 8, len(tags))
        + b"".join(struct.pack("<HHII", *entry) for entry in entries)
    )
    return (header.ljust(150, b"\0") + VOXELS).ljust(200, b"\0") + description


def write(folder):
    seeds = [
        NRRD % b"gzip" + gzip.compress(VOXELS, mtime=0),
        NRRD % b"bzip2" + bz2.compress(VOXELS),
        NRRD % b"hex" + VOXELS.hex().encode(),
        NRRD % b"ascii" + b"-7 " * 24,
        METAIMAGE + zlib.compress(VOXELS),
        nifti(),
        mrc(),
        numpy(),
        minc1(),
        tiff(b"ImageJ=1\nimages=4\nslices=2\nchannels=2\nunit=um\ncf=0\nc1=2\n\0"),
        tiff(b'{"shape": [2, 2, 3, 2], "axes": "TZYX"}\0'),
        tiff(b'<OME><Pixels DimensionOrder="XYZCT" SizeZ="1" PhysicalSizeX="2">\0'),
    ]
    for index, seed in enumerate(seeds):
        (folder / f"volume{index}").write_bytes(seed)
