"""The scans and atlases of Debian's mricron-data, packed and mounted, are the originals to nibabel."""

from pathlib import Path

import numpy as np
from imaging import module
from support.program import need, run

TEMPLATES = Path("/usr/share/mricron/templates")


def test_nifti_and_minc_views_equal_the_originals(tmp_path, mount):
    need(TEMPLATES.is_dir(), "no mricron-data")
    nibabel = module("nibabel")
    paths = sorted(TEMPLATES.glob("*.nii.gz"))
    assert len(paths) == 13
    result = run(
        "pack",
        *(f"m{i}={path}" for i, path in enumerate(paths)),
        "--fast",
        "--levels=1",
        "-o",
        tmp_path / "all.bvp",
    )
    assert "jhu189.nii.gz: its qform and sform disagree" in result.stderr
    mounted = mount(tmp_path / "all.bvp")

    for index, path in enumerate(paths):
        original = nibabel.load(path)
        values = np.asanyarray(original.dataobj)
        nifti = nibabel.load(mounted / f"m{index}/level0/volume.nii")
        assert nifti.get_data_dtype() == original.get_data_dtype()
        assert np.array_equal(nifti.affine, original.affine) and np.array_equal(nifti.dataobj, values), path
        # MINC lists the slowest axis first.
        minc = nibabel.load(mounted / f"m{index}/level0/volume.mnc")
        assert np.array_equal(minc.affine[:, [2, 1, 0, 3]], original.affine), path
        assert all(np.array_equal(minc.dataobj[z], values[..., z].T) for z in range(values.shape[2])), path


def test_views_of_a_large_scan_import_as_the_scan(tmp_path, mount):
    """It is larger than any piece that an importer reads at once."""
    need(TEMPLATES.is_dir(), "no mricron-data")
    options = "--fast", "--levels=1", "--force", "-o"
    run("pack", f"t1={TEMPLATES}/inia19-t1-brain.nii.gz", *options, tmp_path / "t1.bvp")
    folder = mount(tmp_path / "t1.bvp") / "t1/level0"
    voxels = (folder / "volume.raw").read_bytes()
    for view in "nhdr", "mhd", "nii", "mnc", "mrc", "npy", "tif":
        run("pack", folder / f"volume.{view}", *options, tmp_path / "again.bvp")
        assert np.array_equal(
            *(np.frombuffer(data, "u4") for data in (run("cat", tmp_path / "again.bvp").stdout, voxels))
        ), view


def test_label_tables_name_their_atlases(tmp_path, mount):
    need(TEMPLATES.is_dir(), "no mricron-data")
    names = "aal", "AICHAmc", "JHU-WhiteMatter-labels-2mm"
    inputs = [f"{name}={TEMPLATES / name}.nii.gz" for name in names]
    tables = [f"--labels={name}={TEMPLATES / name}.nii.txt" for name in names]
    run("pack", *inputs, *tables, "--fast", "-o", tmp_path / "atlases.bvp")
    mounted = mount(tmp_path / "atlases.bvp")
    for name in names:
        rows = [
            line.split()[:2]
            for line in (TEMPLATES / f"{name}.nii.txt").read_text().splitlines()
            if line.strip()
        ]
        assert [
            line.split("\t")[:2] for line in (mounted / name / "labels.tsv").read_text().splitlines()[1:]
        ] == rows
