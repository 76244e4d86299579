"""MRC, NumPy and TIFF files come back with the values and sizes that were written."""

import itertools
import struct

import numpy as np
from imaging import module
from volumes import ANY, SCALARS, Volume, affine_of, noise, refusal


def test_mrc_from_mrcfile(tmp_path, imported):
    expected = {}
    steps = np.diag([1.5e-7, 2e-7, 3e-7])

    def save(name, values, affine, kept=None, **fields):
        with module("mrcfile").new(
            tmp_path / name, compression="gzip" if name.endswith(".gz") else None
        ) as file:
            file.set_data(values[0, ..., 0] if len(values) == 1 else values[..., 0])
            file.voxel_size = 1.5, 2, 3
            file.set_extended_header(np.arange(50, dtype="u1"))
            for key, value in fields.items():
                file.header[key] = value
        expected[tmp_path / name] = Volume(values.astype(kept or values.dtype.name), affine)

    for name in ("int8", "int16", "uint16", "float32"):
        save(f"{name}.mrc", noise(name), affine_of(steps, (1e-6, 2e-6, -3e-6)), origin=(10, 20, -30))
    save("half.mrc", noise("float16"), affine_of(steps), kept="float32")
    save("big-endian.map.gz", noise("int16").astype(">i2"), affine_of(steps))
    save("stack.mrc", noise("int16", (3, 5, 7, 9, 1)), affine_of(steps))
    turned = affine_of(steps[:, [2, 0, 1]], (3e-7, 6e-7, -3e-7))
    save("turned.map", noise("int16"), turned, mapc=3, mapr=1, maps=2, nxstart=-1, nystart=2, nzstart=3)
    save(
        "skew.map",
        noise("int16"),
        affine_of([[1, -0.5, 0], [0, 0.75**0.5, 0], [0, 0, 1]] @ steps),
        cellb=(90, 90, 120),
    )
    save(
        "imod.rec",
        noise("int8"),
        affine_of(steps),
        kept="uint8",
        extra2=np.void(bytes(40) + struct.pack("<ii", 1146047817, 0) + bytes(36)),
    )
    imported(expected)


def test_numpy(tmp_path, imported):
    expected = {}

    def save(name, array, values):
        np.save(tmp_path / f"{name}.npy", array)
        expected[tmp_path / f"{name}.npy"] = Volume(values, ANY)

    for name, shape in itertools.product(SCALARS, [(1, 5, 7, 9, 1), (2, 5, 7, 9, 3)]):
        values = noise(name, shape)
        save(
            f"{name}-{shape[0]}",
            np.asfortranarray(values.squeeze().astype(values.dtype.newbyteorder(">"))),
            values,
        )
    for shape in (1, 1, 7, 9, 1), (1, 5, 7, 9, 3), (6, 5, 7, 9, 1):
        save(f"shape{sum(shape)}", noise("int16", shape).squeeze(), noise("int16", shape))
    halves = np.arange(65536, dtype="u2").view("f2").reshape(1, 16, 64, 64, 1)
    halves = np.where(np.isnan(halves), np.float16("nan"), halves)
    save("half", halves.squeeze().astype(">f2"), halves.astype("f4"))
    save("mask", noise("int8").squeeze() > 0, (noise("int8") > 0).astype("u1"))
    imported(expected)

    narrow = noise("uint8", (5, 6, 7, 3, 1))
    np.save(tmp_path / "narrow.npy", narrow[..., 0])
    imported({tmp_path / "narrow.npy": Volume(narrow, ANY)}, "--frames=5")


def test_tiff_from_tifffile(tmp_path, imported):
    tifffile = module("tifffile")
    expected = {}

    def save(name, volume, array=None, **options):
        options.setdefault("photometric", "minisblack")
        tifffile.imwrite(tmp_path / name, volume.values.squeeze() if array is None else array, **options)
        expected[tmp_path / name] = volume

    for name in SCALARS:
        save(f"{name}.tif", Volume(noise(name), ANY), byteorder=">", rowsperstrip=3)
    wide = Volume(noise("uint16", (1, 5, 20, 37, 1)), ANY)
    save("tiles.tif", wide, tile=(16, 16), compression="zlib", predictor=True, bigtiff=True, metadata=None)
    save("mask.tif", Volume(wide.values.astype("u1") & 1, ANY), wide.values.squeeze() % 2 == 1)
    rgb = Volume(noise("uint16", (1, 5, 7, 9, 3)), ANY)
    save("rgb.tif", rgb, photometric="rgb")
    save("planes.tif", rgb, np.moveaxis(rgb.values[0], 3, 1), photometric="rgb", planarconfig="separate")
    save("rows.tif", Volume(wide.values[:, :, :1], ANY), wide.values[0, :, :1, :, 0])
    save("film.tif", Volume(noise("int16", (2, 5, 7, 9, 1)), ANY))

    hyper = Volume(noise("float32", (3, 5, 7, 9, 2)), affine_of(np.diag([0.0005, 0.00025, 0.002])), seconds=4)
    facts = {"axes": "TZCYX", "unit": "um", "spacing": 2, "finterval": 4}
    for name, options in ("imagej.tif", {}), ("one-directory.tif", {"truncate": True, "byteorder": ">"}):
        save(
            name,
            hyper,
            np.moveaxis(hyper.values, 4, 2),
            imagej=True,
            resolution=(2, 4),
            metadata=facts,
            **options,
        )
    facts = {
        "axes": "CZTYX",
        "PhysicalSizeX": 0.5,
        "PhysicalSizeY": 0.25,
        "PhysicalSizeZ": 2,
        "TimeIncrement": 4,
    }
    save("stack.ome.tif", hyper, hyper.values.transpose(4, 1, 0, 2, 3), metadata=facts)

    with tifffile.TiffWriter(tmp_path / "appended.tif") as writer:
        for plane in wide.values.squeeze():
            writer.write(plane)
        writer.write(plane[::2, ::2], subfiletype=1)
    expected[tmp_path / "appended.tif"] = wide

    folder = tmp_path / "slices"
    folder.mkdir()
    (folder / "._scan_1.tif").write_text("left by macOS")
    for index, plane in enumerate(wide.values.squeeze()):
        tifffile.imwrite(folder / f"scan2_{index + 8}.TIF", plane)
    imported(expected | {folder: wide})
    (folder / "scan2_10.TIF").unlink()
    assert "scan2_11.TIF follows scan2_9.TIF" in refusal(folder)
