"""What real tools read from a file. Each reader takes a list of paths, and yields a Reading for each."""

import importlib
import importlib.util
import io
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from support.program import need
from volumes import FLIP_XY, affine_of


@dataclass
class Reading:
    values: np.ndarray  # [frame, z, y, x, component], less any axes of length 1
    affine: np.ndarray | None = None
    spacing: tuple | None = None  # where the tool reads no orientation
    seconds: float | None = None
    scaled: bool = False  # the values are real ones, not stored ones


def module(name):
    need(importlib.util.find_spec(name.partition(".")[0]), f"no Python module {name}")
    return importlib.import_module(name)


def command(program, *arguments, **keywords):
    """Runs a tool, which must not complain, and returns its output."""
    need(shutil.which(program), f"no {program}")
    result = subprocess.run([program, *map(str, arguments)], capture_output=True, check=False, **keywords)
    assert (result.returncode, result.stderr) == (0, b""), arguments
    return result.stdout


def teem(paths):
    for path in paths:
        text, _, data = command("teem-unu", "save", "-i", path, "-f", "nrrd", "-e", "raw").partition(b"\n\n")
        fields = dict(re.findall(r"^([a-z ]+): (.*)$", text.decode(), re.M))
        names = {
            "unsigned char": "u1",
            "signed char": "i1",
            "unsigned short": "u2",
            "short": "i2",
            "int": "i4",
        }
        names |= {"unsigned int": "u4", "unsigned long long int": "u8", "long long int": "i8", "float": "f4"}
        values = np.frombuffer(data, names.get(fields["type"], "f8"))
        vectors = re.findall(r"\((.*?)\)", fields["space directions"] + fields["space origin"])
        columns = np.array([vector.split(",") for vector in vectors], float).T
        assert fields["space"] == "left-posterior-superior"
        shape = [int(size) for size in fields["sizes"].split()][::-1]
        seconds = float(fields["spacings"].split()[-1]) if "spacings" in fields else None
        yield Reading(values.reshape(shape), affine_of(columns[:, :3], columns[:, 3]), seconds=seconds)


def nibabel(paths):
    for path in paths:
        image = module("nibabel").load(path)
        values, affine = np.asanyarray(image.dataobj), image.affine
        if path.suffix == ".mnc":
            yield Reading(values, FLIP_XY @ affine[:, [2, 1, 0, 3]], scaled=True)
            continue
        values = values.T
        if values.dtype.names:
            values = np.stack([values[name] for name in values.dtype.names], axis=-1)
        seconds = image.header.get_zooms()[3] if image.header.get_xyzt_units()[1] == "sec" else None
        yield Reading(values, FLIP_XY @ affine, seconds=seconds, scaled=True)


def minc_tools(paths):
    for path in paths:
        lines = command("mincinfo", path).decode().splitlines()[5:]
        rows = {row[0]: row for row in map(str.split, lines) if row}
        values = np.frombuffer(command("mincextract", "-double", path))
        # Indices go in the order of the file.
        corners = [command("voxeltoworld", path, *index).split() for index in ("001", "010", "100", "000")]
        points = np.array(corners, float)
        affine = FLIP_XY @ affine_of((points[:3] - points[3]).T, points[3])
        shape = [int(row[1]) for row in rows.values()]
        yield Reading(
            values.reshape(shape),
            affine,
            seconds=float(rows["time"][2]) if "time" in rows else None,
            scaled=True,
        )


def numpy(paths):
    for path in paths:
        mapped = np.load(path, mmap_mode="r")
        assert mapped.offset % 4096 == 0 and mapped.tobytes() == np.load(path).tobytes()
        yield Reading(np.array(mapped))


def mrcfile(paths):
    for path in paths:
        report = io.StringIO()
        assert module("mrcfile").validate(path, report), report.getvalue()
        with module("mrcfile").open(path) as file:
            worlds = [int(file.header[name]) - 1 for name in ("mapc", "mapr", "maps")]
            yield Reading(file.data, spacing=np.array(file.voxel_size.tolist())[worlds] / 1e7)


def tifffile(paths):
    for path in paths:
        with module("tifffile").TiffFile(path) as file:
            facts, values = file.imagej_metadata, file.asarray()
            assert facts["unit"] == "mm"
            assert b"".join(page.asarray().tobytes() for page in file.pages) == values.tobytes()
            across = [file.pages[0].tags[name].value for name in ("XResolution", "YResolution")]
            spacing = [units / pixels for pixels, units in across] + [facts["spacing"]]
            yield Reading(values, spacing=spacing, seconds=facts.get("finterval"))


def vtk(paths):
    readers = module("vtkmodules.vtkIOImage")
    names = {".nhdr": "Nrrd", ".mhd": "MetaImage", ".nii": "NIFTIImage", ".mrc": "MRC", ".tif": "TIFF"}
    for path in paths:
        reader = getattr(readers, f"vtk{names[path.suffix]}Reader")()
        reader.SetFileName(str(path))
        if path.suffix == ".tif":
            reader.SetOrientationType(1)  # keep the order of the rows
        reader.Update()
        image = reader.GetOutput()
        values = module("vtkmodules.util.numpy_support").vtk_to_numpy(image.GetPointData().GetScalars())
        reading = Reading(values.reshape(*image.GetDimensions()[::-1], -1).copy())
        if path.suffix in (".nhdr", ".mhd"):
            reading.spacing = image.GetSpacing()
        if path.suffix == ".nii":
            matrix = np.array(
                [[reader.GetSFormMatrix().GetElement(row, column) for column in range(4)] for row in range(4)]
            )
            reading.affine = FLIP_XY @ matrix @ np.diag([*image.GetSpacing(), 1])
            if reader.GetQFac() < 0:  # VTK then reverses the slices
                reading.values = reading.values[::-1]
                reading.affine = reading.affine @ affine_of(
                    np.diag([1, 1, -1]), (0, 0, len(reading.values) - 1)
                )
        yield reading


def simpleitk_python():
    python = os.environ.get("BVPFS_SIMPLEITK_PYTHON")
    need(python, "BVPFS_SIMPLEITK_PYTHON does not name a Python that has SimpleITK")
    return python


def simpleitk(paths):
    lines = command(
        simpleitk_python(), "-I", Path(__file__).with_name("read_with_itk.py"), *paths
    ).splitlines()
    for path, facts in zip(paths, map(json.loads, lines), strict=True):
        assert "error" not in facts, path
        rank = len(facts["size"])
        values = np.array(facts["values"], object).reshape(*facts["size"][::-1], -1)
        reading = Reading(values, scaled=path.suffix in (".nii", ".mnc"))
        if (
            rank == 3
            and values.shape[3] > 1
            and "frames" not in path.parts
            and (path.parent / "frames").exists()
        ):
            reading.values = np.moveaxis(values, 3, 0)  # ITK makes components of the frames of NRRD and MINC
        if rank == 4 and path.suffix != ".nhdr":
            reading.seconds = facts["spacing"][3]
        if path.suffix in (".nhdr", ".mhd", ".nii", ".mnc"):
            matrix = np.reshape(facts["direction"], (rank, rank)) * facts["spacing"]
            reading.affine = affine_of(matrix[:3, :3], facts["origin"][:3])
        if path.suffix == ".mnc":  # ITK leaves the world of every MINC file as it is, RAS
            reading.affine = FLIP_XY @ reading.affine
        yield reading
