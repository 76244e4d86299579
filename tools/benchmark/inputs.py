"""Input files, made when first wanted and kept in the work folder."""

import functools
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import mosaic
from mosaic import Size
from settings import Settings, Word, output_of, words

MODALITY = "v"
# zstd's level is the usual one. That of mksquashfs, 15, takes minutes and decodes no faster.
SQUASHFS_CODECS = {"lz4": ["-comp", "lz4"], "zstd": ["-comp", "zstd", "-Xcompression-level", "3"]}

# It chooses the blocks of large volumes, which no small sample shows.
PACK_PLAN = Path(__file__).parents[2] / "core/pack/plan.cpp"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:8]


@dataclass(frozen=True)
class Volume:
    path: Path  # the raw file
    size: Size
    type: str

    @property
    def dimensions(self) -> str:
        return "x".join(map(str, self.size))

    @property
    def options(self) -> list[str]:
        return ["--dims", self.dimensions, "--type", self.type]

    @property
    def bytes(self) -> int:
        return self.path.stat().st_size


class Inputs:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        recipe = Path(mosaic.__file__).read_bytes() + os.fsencode(settings.volumes)
        self.folder = settings.work / f"{Path(settings.volumes).name}-{digest(recipe)}"
        self.folder.mkdir(parents=True, exist_ok=True)

    @functools.cached_property
    def sources(self) -> list[mosaic.Voxels]:
        return mosaic.load_sources(self.settings.volumes)

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """The file or folder `name`, which is alone in its parent and appears only when complete."""
        home = self.folder / name
        if not home.exists():
            print(f"making {name}", file=sys.stderr)
            unfinished = self.folder / f"{name}.unfinished"
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            make(unfinished / name)
            os.sync()  # or the writing would go on beside a timed run
            unfinished.rename(home)
        return home / name

    def volume(self, name: str, size: Size, voxel_type: str, make: Callable[[Path], object]) -> Volume:
        return Volume(
            self.made(f"{name}_{size[0]}x{size[1]}x{size[2]}_{voxel_type}.raw", make), size, voxel_type
        )

    def mosaic(self, size: Size = (1024, 1024, 1024), voxel_type: str = "uint8") -> Volume:
        """`size` is what it would be at --size 1024."""
        x, y, z = (max(1, edge * self.settings.size // 1024) for edge in size)
        return self.volume(
            "mosaic",
            (x, y, z),
            voxel_type,
            lambda path: mosaic.write_mosaic(path, self.sources, (x, y, z), voxel_type),
        )

    def pack_command(self, volume: Volume, output: Path, *options: str) -> list[str]:
        """A suite's own options replace those of --pack-options."""
        extra = list(self.settings.pack_options)
        for index in reversed(
            [index for index, word in enumerate(extra) if word in options and word.startswith("--")]
        ):
            del extra[index : index + (1 if extra[index] == "--fast" else 2)]
        return words(
            self.settings.bvpfs,
            "pack",
            f"{MODALITY}={volume.path}",
            "-o",
            output,
            "--levels",
            1,
            *volume.options,
            *extra,
            *options,
        )

    def packed(self, volume: Volume, *options: str, container: str = "saf") -> Path:
        return self.made(
            self.asset_name(volume.path.stem, options, container),
            lambda path: output_of(*self.pack_command(volume, path, *options, "--format", container)),
        )

    def asset_name(self, stem: str, options: tuple[str, ...], suffix: str) -> str:
        """Changes with the options, the packer's plan and what it makes of a sample, not with each build.

        What an earlier packer made with these options is removed.
        """
        size = (256, 128, 64)
        sample = self.volume(
            "sample", size, "uint8", lambda path: mosaic.write_mosaic(path, self.sources, size, "uint8")
        )
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            output = Path(folder, "sample.saf")
            output_of(*self.pack_command(sample, output, *options))
            version = digest(output.read_bytes() + PACK_PLAN.read_bytes())
        stem += "-" + digest(repr((options, self.settings.pack_options)).encode())
        name = f"{stem}-{version}.{suffix}"
        for earlier in set(self.folder.glob(f"{stem}-*.{suffix}")) - {self.folder / name}:
            shutil.rmtree(earlier)
        return name

    def squashed(self, source: Path, codec: str = "lz4") -> Path:
        return self.made(
            f"{source.stem}-{codec}.squashfs", lambda path: output_of(*squash_command(source, path, codec))
        )


def squash_command(source: Path, output: Path, codec: str) -> list[Word]:
    return ["mksquashfs", source, output, "-b", "128K", "-quiet", "-no-progress", *SQUASHFS_CODECS[codec]]
