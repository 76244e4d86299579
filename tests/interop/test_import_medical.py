"""NIfTI and MINC files come back with the values and world coordinates that their own tools read."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest
import volumes
from imaging import command, module
from volumes import (
    FLIP_XY,
    OBLIQUE,
    SCALARS,
    Volume,
    facts_of,
    noise,
    special_floats,
)


def test_nifti_from_nibabel(tmp_path, imported):
    nibabel = module("nibabel")
    expected = {}

    def save(name, volume, kind=nibabel.Nifti1Image, order="<", change=lambda image: None):
        array = volume.values.transpose(3, 2, 1, 0, 4)
        array = array.reshape(array.shape[: 5 if volume.components > 1 else 4])
        image = kind(array, FLIP_XY @ volume.affine, kind.header_class(endianness=order), dtype=array.dtype)
        change(image)
        nibabel.save(image, tmp_path / name)
        expected[tmp_path / name] = volume

    for name in SCALARS:
        save(f"{name}.nii", Volume(noise(name), OBLIQUE))
        save(f"{name}.nii.gz", Volume(noise(name), volumes.SHEARED), nibabel.Nifti2Image, ">")
    save("nan.nii", Volume(special_floats("float32")), order=">")
    save("pair.hdr", Volume(noise("int16")), nibabel.Nifti1Pair)
    save("packed-pair.hdr.gz", Volume(noise("int16")), nibabel.Nifti2Pair)
    save("planar.nii.gz", Volume(noise("float32", (2, 5, 7, 9, 3))), order=">")
    save(
        "scaled.nii",
        Volume(noise("int16"), scale=(-0.5, 3)),
        change=lambda image: image.header.set_slope_inter(-0.5, 3),
    )
    extension = nibabel.nifti1.Nifti1Extension("comment", b"x" * 40000)
    save(
        "extended.nii", Volume(noise("uint8")), change=lambda image: image.header.extensions.append(extension)
    )

    def only_qform(image):
        image.set_qform(image.affine, 1)
        image.set_sform(None, 0)

    def small_units(image):
        image.header.set_xyzt_units("micron", "msec")
        image.header["pixdim"][4] = 250

    save("qform.nii", Volume(noise("uint8"), volumes.MIRRORED), change=only_qform)
    film = noise("uint8", (3, 5, 7, 9, 1))
    save("units.nii", Volume(film), change=small_units)
    expected[tmp_path / "units.nii"] = Volume(film, volumes.UPRIGHT / 1000, seconds=0.25)
    save("labels.nii", Volume(noise("uint8")), change=lambda image: image.header.set_intent("label"))
    folders = imported(expected)
    assert [facts_of(folder / "level0")["holds_labels"] for folder in folders[-2:]] == [False, True]


def as_nibabel_reads_minc(path, seconds=None):
    image = module("nibabel").load(path)
    values = np.asanyarray(image.dataobj).astype(float)
    return Volume(
        values.reshape(-1, *values.shape[-3:], 1), FLIP_XY @ image.affine[:, [2, 1, 0, 3]], seconds=seconds
    )


@pytest.mark.parametrize("version", [[], ["-2"]], ids=["minc1", "minc2"])
def test_minc_from_minc_tools(tmp_path, imported, version):
    values = noise("float32") * np.arange(1, 6, dtype="f4")[:, None, None, None]
    geometry = "-xstep -2 -ystep 1.5 -zstep 3 -xstart 10 -ystart -20 -zstart 5"
    geometry += " -xdircos 0.8 0.6 0 -ydircos -0.6 0.8 0"
    expected = {}
    for index, options in enumerate(
        [
            "-oshort -osigned -scan_range",
            "-obyte -scan_range -sagittal",
            "-oint -ounsigned -scan_range -coronal",
            "-oshort -ounsigned -orange 0 4095 -scan_range",
        ]
    ):
        path = tmp_path / f"{index}.mnc"
        command(
            "rawtominc",
            *version,
            "-float",
            *options.split(),
            *geometry.split(),
            path,
            5,
            7,
            9,
            input=values.tobytes(),
        )
        real = np.frombuffer(command("mincextract", "-double", "-normalize", path)).reshape(values.shape)
        expected[path] = Volume(real, as_nibabel_reads_minc(path).affine)

    def save(name, volume, *options):
        sizes = volume.values.shape[0 if volume.frames > 1 else 1 : 4]
        command("rawtominc", *version, *options, tmp_path / name, *sizes, input=volume.values.tobytes())
        expected[tmp_path / name] = volume

    save("nan.mnc", Volume(special_floats("float64"), FLIP_XY), "-double")
    save(
        "one-scale.mnc", Volume(noise("uint8"), FLIP_XY, scale=(2, -10)), "-byte", "-real_range", "-10", "500"
    )
    save(
        "vectors.mnc",
        Volume(noise("float32", (2, 5, 7, 9, 3)), FLIP_XY, seconds=1.5),
        "-float",
        "-vector",
        "3",
        "-dattribute",
        "time:step=1.5",
    )
    if version:
        command(
            "mincreshape",
            "-quiet",
            "-2",
            tmp_path / "0.mnc",
            tmp_path / "z.mnc",
            env=os.environ | {"MINC_COMPRESS": "4", "MINC_CHUNKING": "4"},
        )
        with module("h5py").File(tmp_path / "z.mnc") as file:
            assert file["minc-2.0/image/0/image"].compression == "gzip"
        expected[tmp_path / "z.mnc"] = expected[tmp_path / "0.mnc"]
    else:
        (tmp_path / "z.mnc.gz").write_bytes(gzip.compress((tmp_path / "0.mnc").read_bytes()))
        expected[tmp_path / "z.mnc.gz"] = expected[tmp_path / "0.mnc"]
    imported(expected)


def test_minc_samples_of_nibabel(imported):
    folder = Path(module("nibabel").__file__).parent / "tests/data"
    names = "tiny small minc1-no-att minc2-no-att minc1_1_scale minc2_1_scale".split()
    expected = {folder / f"{name}.mnc": as_nibabel_reads_minc(folder / f"{name}.mnc") for name in names}
    for name in ("minc1_4d", "minc2_4d"):
        expected[folder / f"{name}.mnc"] = as_nibabel_reads_minc(folder / f"{name}.mnc", seconds=1)
    imported(expected)


def test_minc_with_named_labels_and_time_in_the_middle(tmp_path, imported):
    h5py = module("h5py")
    values = noise("uint8", (2, 5, 7, 9, 1)) % 2 * 7
    with h5py.File(tmp_path / "labels.mnc", "w") as file:
        file.create_group("minc-2.0/dimensions")
        kind = h5py.enum_dtype({"Grey matter": 7, "Air": 0}, ">u2")
        image = file.create_dataset("minc-2.0/image/0/image", data=values[..., 0].swapaxes(0, 1), dtype=kind)
        image.attrs["dimorder"] = "zspace,time,yspace,xspace"
    (folder,) = imported({tmp_path / "labels.mnc": Volume(values.astype("u2"), FLIP_XY)})
    assert (folder / "labels.tsv").read_text() == "value\tname\tcolour\n0\tAir\t\n7\tGrey matter\t\n"
