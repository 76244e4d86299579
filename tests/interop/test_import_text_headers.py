"""NRRD and MetaImage files come back with the values and world coordinates that were written."""

import gzip
import itertools

import imaging
import numpy as np
import volumes
from imaging import command
from volumes import (
    ANY,
    OBLIQUE,
    SCALARS,
    Volume,
    affine_of,
    noise,
)


def test_nrrd_from_teem(tmp_path, imported):
    expected = {}
    samples = [Volume(noise("int16"), OBLIQUE), Volume(noise("float64", (2, 3, 4, 5, 3)), OBLIQUE, seconds=2)]
    for index, volume in enumerate(samples):
        source = volume.write_nrrd(tmp_path / "source.nrrd")
        for encoding, ending in itertools.product(("raw", "gzip", "bzip2", "ascii", "hex"), ("nrrd", "nhdr")):
            path = tmp_path / f"{encoding}{index}.{ending}"
            order = "little" if encoding == "ascii" else "big"  # unu would print the swapped values
            command("teem-unu", "save", "-i", source, "-f", "nrrd", "-e", encoding, "-en", order, "-o", path)
            expected[path] = volume
    imported(expected)


def test_nrrd_headers_as_people_write_them(tmp_path, imported):
    values = noise("uint16")
    (tmp_path / "a b.raw").write_bytes(b"one line\nxyz" + values.tobytes())
    for index, plane in enumerate(values[0]):
        (tmp_path / f"s{index + 8:03}.raw").write_bytes(plane.tobytes())
    start = (
        "NRRD0005\n# a comment\n\ntype: ushort\ndimension: 3\nsizes: 9 7 5\nendian: little\nencoding: raw\n"
    )
    last = "byte skip: -1\ndata file: a b.raw"
    cases = {
        "line skip: 1\nbyte skip: 3\ndata file: a b.raw\n": ANY,
        "data file: s%03d.raw 8 12 1\n": ANY,
        "data file: LIST\n" + "".join(f"s{index:03}.raw\n" for index in range(8, 13)): ANY,
        'spacings: 2 -3 4\nunits: "um" "um" "cm"\n' + last: affine_of(np.diag([0.002, -0.003, 40])),
        "axis mins: 0 0 1\naxis maxs: 18 6 2\ncenters: cell node cell\n" + last: affine_of(
            np.diag([2, 1, 0.2]), (1, 0, 1.1)
        ),
        "Space: RAS\nspace directions: (0,2,0) (1,0,0) (0,0,3)\nspace origin: (4,5,6)\n" + last: affine_of(
            [[0, -1, 0], [-2, 0, 0], [0, 0, 3]], (-4, -5, 6)
        ),
    }
    expected = {}
    for index, (rest, affine) in enumerate(cases.items()):
        for name, text in (("lf", start + rest), ("crlf", "\ufeff" + (start + rest).replace("\n", "\r\n"))):
            (tmp_path / f"{name}{index}.nhdr").write_bytes(text.encode())
            expected[tmp_path / f"{name}{index}.nhdr"] = Volume(values, affine)
    imported(expected)


def test_nrrd_with_components_in_planes(tmp_path, imported):
    values = noise("int32", (1, 5, 7, 9, 3))
    header = b"NRRD0004\ntype: int\ndimension: 4\nsizes: 9 7 5 3\nkinds: space space space 3-vector\n"
    path = tmp_path / "planes.nrrd"
    path.write_bytes(
        header + b"endian: little\nencoding: gz\n\n" + gzip.compress(np.moveaxis(values, 4, 0).tobytes())
    )
    imported({path: Volume(values, ANY)})


def test_metaimage_from_itk(tmp_path, imported):
    expected = {}
    samples = {name: Volume(noise(name), volumes.MIRRORED) for name in SCALARS}
    samples["rgb"] = Volume(noise("uint8", (1, 5, 7, 9, 3)), OBLIQUE)
    names = "UCHAR CHAR USHORT SHORT UINT INT ULONG_LONG LONG_LONG FLOAT DOUBLE".split()
    elements = dict(zip(SCALARS, names, strict=True))
    script = "import SimpleITK as s\n"
    for name, volume in samples.items():
        source = tmp_path / f"{name}-source.mha"
        matrix = " ".join(map(str, (volume.affine[:3, :3] / volume.spacing).T.flat))
        element = elements[volume.values.dtype.name]
        source.write_bytes(
            f"NDims = 3\nDimSize = 9 7 5\nElementSpacing = 0.7 1.25 2.5\nPosition = -12.5 30.25 7\n"
            f"Orientation = {matrix}\nElementNumberOfChannels = {volume.components}\n"
            f"ElementByteOrderMSB = True\nElementType = MET_{element}\n"
            "ElementDataFile = LOCAL\n".encode()
            + volume.values.byteswap().tobytes()
        )
        expected[source] = volume
        for ending, compressed in (("mhd", False), ("mha", True), ("nrrd", True)):
            script += f"s.WriteImage(s.ReadImage('{source}'), '{tmp_path}/{name}.{ending}', {compressed})\n"
            expected[tmp_path / f"{name}.{ending}"] = volume
    command(imaging.simpleitk_python(), "-I", "-c", script)
    imported(expected)
