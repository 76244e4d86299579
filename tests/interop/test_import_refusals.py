"""Damaged files, and what cannot be kept, are refused in one line and leave no asset."""

import zlib

import numpy as np
from imaging import command, module
from support.program import run
from volumes import ANY, Volume, affine_of, noise, refusal


def test_damaged_files_are_refused(tmp_path):
    values = noise("int16", (1, 20, 30, 40, 1))
    Volume(values).write_nrrd(tmp_path / "a.nrrd")
    for encoding in "gzip", "bzip2", "ascii", "hex":
        command(
            "teem-unu",
            "save",
            "-i",
            tmp_path / "a.nrrd",
            "-f",
            "nrrd",
            "-e",
            encoding,
            "-o",
            tmp_path / f"{encoding}.nrrd",
        )
    for name in "a.nii", "a.nii.gz":
        module("nibabel").Nifti1Image(values.squeeze(), ANY).to_filename(tmp_path / name)
    for version in [], ["-2"]:
        command(
            "rawtominc",
            *version,
            "-short",
            tmp_path / f"a{len(version)}.mnc",
            20,
            30,
            40,
            input=values.tobytes(),
        )
    module("mrcfile").write(tmp_path / "a.mrc", values.squeeze())
    np.save(tmp_path / "a.npy", values)
    module("tifffile").imwrite(tmp_path / "a.tif", values.squeeze())
    module("tifffile").imwrite(tmp_path / "zlib.tif", values.squeeze(), compression="zlib", metadata=None)
    header = b"NDims = 3\nDimSize = 40 30 20\nElementType = MET_SHORT\nCompressedData = True\n"
    header += b"ElementDataFile = LOCAL\n"
    (tmp_path / "a.mha").write_bytes(header + zlib.compress(values.tobytes()))

    for path in sorted(tmp_path.iterdir()):
        run("pack", path, "--force", "-o", tmp_path / "whole.bvp")
        data = path.read_bytes()
        for kept in len(data) - 300, len(data) // 2, 60:
            path.write_bytes(data[:kept])
            refusal(path, status=2 if kept == 60 and path.name == "a.nii" else 1)
        # Random values are stored as they are, so only the checksum shows a change.
        if path.name in ("gzip.nrrd", "bzip2.nrrd", "a.nii.gz", "a.mha", "zlib.tif"):
            path.write_bytes(data[:-999] + bytes([data[-999] ^ 1]) + data[-998:])
            assert "damaged" in refusal(path)


def test_what_cannot_be_kept_is_refused_with_the_reason(tmp_path):
    waves = np.ones((5, 6, 7), "complex64")
    np.save(tmp_path / "a.npy", waves)
    module("nibabel").Nifti1Image(waves, ANY).to_filename(tmp_path / "a.nii")
    module("mrcfile").write(tmp_path / "a.mrc", waves)
    module("tifffile").imwrite(tmp_path / "a.tif", waves)
    for path in sorted(tmp_path.iterdir()):
        assert "cannot be kept" in refusal(path)

    flat = Volume(noise("uint8"), affine_of([[1, 0, 1], [0, 1, 1], [0, 0, 0]]))
    assert "do not span" in refusal(flat.write_nrrd(tmp_path / "flat.nrrd"))
    irregular = "-sattribute", "zspace:spacing=irregular"
    command("rawtominc", *irregular, tmp_path / "a.mnc", 2, 2, 2, input=bytes(8))
    assert "irregular" in refusal(tmp_path / "a.mnc")
