"""Real tools open every view of every type on a real mount."""

import os

import imaging
import numpy as np
import pytest
import volumes
from support.program import Mount, need
from volumes import SCALARS, Volume, facts_of, noise, read_level


def odd(dtype, frames=1, components=1):
    """Every size is odd. VTK takes an x axis under 10 for components, so that of level 1 is longer."""
    return noise(dtype, (frames, 5, 7, 21, components))


VOLUMES = {name: Volume(odd(name), volumes.OBLIQUE) for name in SCALARS} | {
    "upright": Volume(odd("int16")),
    "mirrored": Volume(odd("int16"), volumes.MIRRORED),
    "sagittal": Volume(odd("int16"), volumes.SAGITTAL),
    "sheared": Volume(odd("int16"), volumes.SHEARED),
    "scaled": Volume(odd("uint16"), scale=(0.25, -1024)),
    "animated": Volume(odd("int16", frames=3), volumes.OBLIQUE, seconds=2.5),
    "rgb": Volume(odd("uint8", components=3), volumes.MIRRORED),
    "rgba": Volume(odd("uint8", components=4)),
    "vectors": Volume(odd("float32", components=2), volumes.OBLIQUE),
    "film": Volume(odd("uint8", frames=2, components=3), seconds=0.04),
    "atlas": Volume(odd("uint8") % 3, volumes.MIRRORED),
}
LABELS = "1\tCaudate: left \\ type: float\t#ff8000\n2\tÜber := 2\t#0000ff\n"

ABSENT = {
    "nhdr": set(),
    "mhd": set(),
    "npy": set(),
    "nii": {"vectors"},
    "mnc": {"int64", "uint64"},
    "mrc": {*SCALARS, "rgb", "rgba", "vectors", "film", "atlas"} - {"int16", "uint16", "float32"},
    "tif": {*SCALARS, "rgba", "vectors"} - {"uint8", "int16", "uint16", "float32"},
}

# Each tool and view, with the volumes that are beyond the tool whoever writes the file.
PAIRS = [
    (imaging.teem, "nhdr", ""),
    (imaging.nibabel, "nii", ""),
    (imaging.nibabel, "mnc", ""),
    (imaging.minc_tools, "mnc", ""),
    (imaging.numpy, "npy", ""),
    (imaging.mrcfile, "mrc", ""),
    (imaging.tifffile, "tif", ""),
    (imaging.vtk, "nhdr", "4D"),
    (imaging.vtk, "mhd", "4D int64 uint64"),
    (imaging.vtk, "nii", "4D"),
    (imaging.vtk, "mrc", "4D uint16 scaled"),
    (imaging.vtk, "tif", "4D"),
    (imaging.simpleitk, "nhdr", ""),
    (imaging.simpleitk, "mhd", ""),
    (imaging.simpleitk, "nii", "sheared"),
    (imaging.simpleitk, "mnc", "film"),
    (imaging.simpleitk, "mrc", "4D"),
    (imaging.simpleitk, "tif", "4D"),
]


@pytest.fixture(scope="module")
def mounted(tmp_path_factory):
    need(os.access("/dev/fuse", os.R_OK | os.W_OK), "no access to /dev/fuse")
    folder = tmp_path_factory.mktemp("views")
    (folder / "atlas.tsv").write_text(LABELS)
    asset = volumes.pack_volumes(
        VOLUMES, folder, "--levels=2", "--block=4x4x4", f"--labels=atlas={folder}/atlas.tsv"
    )
    with Mount(folder / "mount", asset) as mount:
        yield mount


def expectations(mounted, name):
    """Yields folders, each with the Volume that it must show."""
    fine = VOLUMES[name]
    yield mounted / name / "level0", fine
    # The values of a level are the packer's business. Its place in the world is ours.
    coarse = read_level(mounted / name / "level1")
    factor = np.round(coarse.spacing / fine.spacing)
    assert factor.max() == 2
    overlay = fine.affine @ volumes.affine_of(np.diag(factor), (factor - 1) / 2)
    yield mounted / name / "level1", Volume(coarse.values, overlay, fine.scale, fine.seconds)
    if fine.frames > 1:
        yield mounted / name / "level0/frames/0001", Volume(fine.values[1:2], fine.affine)


def check(reading, volume):
    expected = (volume.real_values if reading.scaled else volume.values).squeeze()
    assert reading.values.squeeze().shape == expected.shape
    assert reading.values.squeeze().tolist() == expected.tolist()
    if reading.affine is not None:
        assert reading.affine == pytest.approx(volume.affine, abs=2e-5)
    if reading.spacing is not None:
        assert tuple(reading.spacing) == pytest.approx(tuple(volume.spacing), rel=1e-6)
    if reading.seconds is not None:
        assert reading.seconds == pytest.approx(volume.seconds)


@pytest.mark.parametrize(("tool", "view", "beyond"), PAIRS, ids=[f"{p[0].__name__}-{p[1]}" for p in PAIRS])
def test_tool_reads_values_and_geometry(mounted, tool, view, beyond):
    cases = [
        (folder / f"volume.{view}", volume)
        for name in sorted(VOLUMES.keys() - ABSENT[view])
        for folder, volume in expectations(mounted, name)
        if name not in beyond.split() and not (volume.frames > 1 and "4D" in beyond.split())
    ]
    for (path, volume), reading in zip(cases, tool([path for path, _ in cases]), strict=True):
        print(path)
        check(reading, volume)


def test_absent_views_are_explained(mounted):
    for name in VOLUMES:
        folder = mounted / name / "level0"
        absent = {f"volume.{view}" for view, names in ABSENT.items() if name in names}
        facts = facts_of(folder)
        assert facts["absent_views"].keys() == absent and all(facts["absent_views"].values())
        assert {path.name for path in folder.glob("volume.*")} == set(facts["views"])
        assert len(facts["views"]) + len(absent) == 2 + len(ABSENT)


def test_nifti_qform_agrees_with_sform_or_is_absent(mounted):
    for name in VOLUMES.keys() - ABSENT["nii"]:
        header = imaging.module("nibabel").load(mounted / name / "level1/volume.nii").header
        assert (header["sform_code"], header["qform_code"]) == (1, name != "sheared")
        if name != "sheared":
            assert header.get_qform() == pytest.approx(header.get_sform(), abs=1e-4)


def test_labels_reach_the_formats_that_hold_them(mounted):
    folder = mounted / "atlas/level1"
    header = imaging.module("nibabel").load(folder / "volume.nii").header
    assert header.get_intent()[0] == "label"
    assert header.extensions[0].get_content().decode() == "value\tname\tcolour\n" + LABELS
    text = imaging.command(
        "teem-unu", "save", "-i", folder / "volume.nhdr", "-f", "nrrd", "-e", "ascii"
    ).decode()
    assert (
        "\nSegment0_Name:=Caudate: left \\\\ type: float\n" in text and "\nSegment1_Name:=Über := 2\n" in text
    )


def test_mrc_levels_overlay(mounted):
    for name in ("upright", "sagittal"):
        for folder, volume in expectations(mounted, name):
            with imaging.module("mrcfile").open(folder / "volume.mrc") as file:
                assert np.array(file.header.origin.tolist()) / 1e7 == pytest.approx(volume.affine[:3, 3])
                assert file.header.mapc - 1 == volume.affine[:3, 0].argmax()


def test_mincstats_counts_every_voxel(mounted):
    for name in ("int8", "uint32", "float32", "float64", "scaled", "atlas"):
        values = VOLUMES[name].real_values
        words = imaging.command(
            "mincstats", "-quiet", "-count", "-min", "-max", mounted / name / "level0/volume.mnc"
        ).split()
        assert list(map(float, words)) == pytest.approx([values.size, values.min(), values.max()])


@pytest.mark.parametrize("view", ABSENT)
def test_views_import_as_what_they_show(mounted, mount, tmp_path, view):
    names = VOLUMES.keys() - ABSENT[view]
    inputs = [f"{name}={mounted / name}/level0/volume.{view}" for name in names]
    volumes.run("pack", *inputs, "--levels=1", "-o", tmp_path / "again.bvp")
    again = mount(tmp_path / "again.bvp")
    for name in names:
        volume, original = read_level(again / name / "level0"), VOLUMES[name]
        assert volume.values.dtype == original.values.dtype and np.array_equal(
            volume.values, original.values
        ), name
        if view in ("nhdr", "mhd", "nii", "mnc"):
            assert volume.affine == pytest.approx(original.affine, abs=2e-5), name
        if view not in ("npy", "mrc"):
            assert volume.scale == original.scale and volume.seconds == pytest.approx(original.seconds), name
        if view != "npy":
            assert volume.spacing == pytest.approx(original.spacing), name
    if view in ("nhdr", "nii"):
        assert (again / "atlas/labels.tsv").read_text() == (mounted / "atlas/labels.tsv").read_text()
    if view == "mnc":
        assert facts_of(again / "atlas/level0")["holds_labels"]
