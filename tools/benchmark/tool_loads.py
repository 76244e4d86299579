#!/usr/bin/python3
"""Times real tools as they load a volume from a fresh mount and from a gzipped file, and scans each view.

SimpleITK is included if BVPFS_SIMPLEITK_PYTHON names a Python that has it.
"""

import argparse
import os
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import mosaic
import mounts
from settings import output_of
from tables import milliseconds, number, print_table
from timing import Sample, medians, warm_up

ROOT = Path(__file__).resolve().parents[2]
VIEWS = ("raw", "nii", "mnc", "mrc", "npy", "tif")


@dataclass(frozen=True)
class Tool:
    name: str
    setup: str  # Python that is not timed
    load: str  # Python that loads `path`
    python: str = sys.executable

    def seconds(self, path: Path) -> float:
        script = f"import sys, time\n{self.setup}\npath = sys.argv[1]\nstart = time.perf_counter()\n"
        script += f"loaded = {self.load}\nprint(time.perf_counter() - start)"
        return float(output_of(self.python, "-c", script, path))


def program(name: str, command: str) -> Tool:
    return Tool(
        name, "import subprocess as s", f"s.run({command.split()} + [path], stdout=s.DEVNULL, check=True)"
    )


TEEM = program("teem", "teem-unu save -f nrrd -e raw -i")
NIBABEL = Tool("nibabel", "import nibabel, numpy", "numpy.asarray(nibabel.load(path, mmap=False).dataobj)")
VTK = Tool(
    "VTK",
    "from vtkmodules.vtkIOImage import vtkNIFTIImageReader as R",
    "r = R(); r.SetFileName(path); r.Update()",
)
ITK = Tool(
    "SimpleITK", "import SimpleITK", "SimpleITK.ReadImage(path)", os.environ.get("BVPFS_SIMPLEITK_PYTHON", "")
)

Load = tuple[Tool, str]  # and the ending of the file
# A tool that reads neither gzipped format is set beside one that does.
RIVALS: dict[Load, Load] = {
    (TEEM, "nhdr"): (TEEM, "nrrd"),
    (NIBABEL, "nii"): (NIBABEL, "nii.gz"),
    (VTK, "nii"): (VTK, "nii.gz"),
    (ITK, "nhdr"): (ITK, "nrrd"),
    (ITK, "nii"): (ITK, "nii.gz"),
    (program("minc-tools", "mincextract -short"), "mnc"): (TEEM, "nrrd"),
    (Tool("NumPy", "import numpy", "numpy.load(path)"), "npy"): (NIBABEL, "nii.gz"),
    (Tool("mrcfile", "import mrcfile", "mrcfile.open(path).data"), "mrc"): (NIBABEL, "nii.gz"),
    (Tool("tifffile", "import tifffile", "tifffile.imread(path)"), "tif"): (NIBABEL, "nii.gz"),
}


class Files:
    """One uint16 mosaic as an asset, as .nii.gz, as gzipped NRRD and as plain copies of the views."""

    def __init__(self, bvpfs: Path, work: Path, volumes: str, edge: int) -> None:
        self.bvpfs = bvpfs
        self.folder = work / f"tool-loads-{Path(volumes).name}-{edge}"
        self.asset = self.folder / "volume.bvp"
        self.bytes = edge**3
        self.title = f"{edge}x{edge}x{edge // 2} uint16"
        if (self.folder / "complete").exists():
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        raw = self.folder / f"mosaic_{self.title.replace(' ', '_')}.raw"
        mosaic.write_mosaic(raw, mosaic.load_sources(volumes), (edge, edge, edge // 2), "uint16")
        output_of(bvpfs, "pack", f"v={raw}", "--levels", 1, "--force", "-o", self.asset)
        raw.unlink()
        with mounts.mounted(bvpfs, "mount", "-f", self.asset) as mount:
            level = mount.root / "v/level0"
            for path in level.iterdir():
                shutil.copyfile(path, self.folder / path.name)
            # Given volume.nii.gz, ITK would take the voxels from volume.nii.
            (self.folder / "gzipped.nii.gz").write_bytes(output_of("gzip", "-c", level / "volume.nii"))
            nrrd = output_of("teem-unu", "save", "-f", "nrrd", "-e", "gzip", "-i", level / "volume.nhdr")
            (self.folder / "gzipped.nrrd").write_bytes(nrrd)
        (self.folder / "complete").touch()

    def from_disk(self, load: Load) -> Sample:
        tool, ending = load
        warm_up(self.folder, self.bytes)
        stem = "volume" if load in RIVALS else "gzipped"
        return Sample(tool.seconds(self.folder / f"{stem}.{ending}"))

    def from_mount(self, load: Load) -> Sample:
        tool, ending = load
        warm_up(self.asset, self.bytes)
        with mounts.mounted(self.bvpfs, "mount", "-f", self.asset) as mount:
            return Sample(tool.seconds(mount.root / f"v/level0/volume.{ending}"))

    def scan(self, view: str) -> Sample:
        piece = bytearray(2**20)
        warm_up(self.asset, self.bytes)
        with mounts.mounted(self.bvpfs, "mount", "-f", self.asset) as mount:
            start = time.perf_counter()
            with (mount.root / f"v/level0/volume.{view}").open("rb", buffering=0) as file:
                while file.readinto(piece):
                    pass
            return Sample(time.perf_counter() - start)


def print_loads(files: Files, repeats: int) -> None:
    pairs = {load: rival for load, rival in RIVALS.items() if load[0].python}
    mounted = medians(pairs, repeats, files.from_mount)
    stored = medians([*pairs, *pairs.values()], repeats, files.from_disk)
    rows = [
        [
            f"{load[0].name}, .{load[1]}",
            milliseconds(mounted[load].seconds, [stored[rival].seconds]),
            milliseconds(stored[load].seconds, [stored[rival].seconds]),
            milliseconds(stored[rival].seconds),
            f"{rival[0].name}, .{rival[1]}",
        ]
        for load, rival in pairs.items()
    ]
    headings = ["", "fresh mount", "uncompressed, in the page cache", "gzipped", "gzipped, read by"]
    print_table(f"Loading {files.title}, ms", headings, rows)


def print_scans(files: Files, repeats: int) -> None:
    times = medians(VIEWS, repeats, files.scan)
    rows = [
        [
            f"volume.{view}",
            number(files.bytes / sample.seconds / 1e9),
            f"{times['raw'].seconds / sample.seconds:.2f}",
        ]
        for view, sample in times.items()
    ]
    print_table(f"Scanning {files.title}", ["", "GB/s", "of volume.raw's rate"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", choices=["loads", "scans", "inputs"], help="one table, or make the inputs and time nothing")
    add("--volumes", default="mricron", help="what the mosaic is made of: mricron, synthetic or a folder")
    add("--size", type=int, default=512, help="the mosaic's width and height, and twice its depth")
    add("--repeats", type=int, default=3, help="runs to take a median of")
    add("--work", type=Path, default=ROOT / "build/benchmark", help="where inputs are kept")
    add("--bvpfs", type=Path, default=ROOT / "build/bvpfs", help="the program")
    options = parser.parse_args()

    files = Files(options.bvpfs, options.work, options.volumes, options.size)
    if options.only in (None, "loads"):
        print_loads(files, options.repeats)
    if options.only in (None, "scans"):
        print_scans(files, options.repeats)


if __name__ == "__main__":
    main()
