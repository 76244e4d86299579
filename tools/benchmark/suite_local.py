"""Local mounts beside squashfuse_ll: the main table, and volumes and readers of other shapes."""

import sys
from collections.abc import Sequence
from pathlib import Path

import mosaic
import mounts
from inputs import Inputs, Volume
from settings import BenchmarkError, output_of
from subjects import RAW_IN_ASSET, Subjects
from tables import ABSENT, Comparison, Row, chosen, milliseconds, print_table
from timing import (
    CAT,
    DIRECT_SCAN,
    RANDOM,
    REGION,
    SCAN,
    SLICE_XY,
    SLICE_XZ,
    Load,
    Sample,
    medians,
    time_command,
    warm_up,
)

SHAPE_LOADS = (SCAN, SLICE_XZ, REGION, RANDOM)


def local(inputs: Inputs) -> None:
    settings = inputs.settings
    volume = inputs.mosaic()
    make = Subjects(inputs, volume)
    lz4 = make.squashfuse("squashfuse_ll LZ4")
    zstd = make.squashfuse("squashfuse_ll zstd", "zstd")
    subjects = [
        lz4,
        make.bvpfs("bvpfs default").against(lz4),
        make.bvpfs("bvpfs 32³", "--block", "32x32x32").against(lz4),
        zstd,
        make.bvpfs("bvpfs zstd", "--codec", "zstd").against(zstd),
    ]
    loads = chosen(settings, SCAN, SLICE_XZ, REGION, RANDOM, SLICE_XY, DIRECT_SCAN, CAT)
    comparison = Comparison(settings, volume, subjects, loads, settings.repeats)
    title = (
        f"Local, {volume.dimensions}: ms, and speed against squashfuse_ll with the same codec and no O_DIRECT"
    )
    print_table(title, comparison.headings(), comparison.rows())


def shapes(inputs: Inputs) -> None:
    # Name, size, type, pack options, bench options. Each volume has about 512 MiB.
    half = (1024, 1024, 512)
    cases: list[tuple[str, mosaic.Size, str, Sequence[str], Sequence[str]]] = [
        ("uint16", (1024, 1024, 256), "uint16", [], []),
        ("float32", (512, 512, 512), "float32", [], []),
        ("RGB", (768, 768, 320), "uint8x3", [], []),
        ("32-bit labels", (512, 512, 512), "uint32", [], []),
        ("odd size", (1001, 997, 523), "uint8", [], []),
        ("16³ blocks", half, "uint8", ["--block", "16x16x16"], []),
        ("128³ blocks", half, "uint8", ["--block", "128x128x128"], []),
        ("mmap", half, "uint8", [], ["--access", "mmap"]),
        ("8 readers", half, "uint8", [], ["--threads", "8"]),
    ]
    settings = inputs.settings
    rows = []
    for name, size, voxel_type, pack_options, bench_options in cases:
        if not settings.rows.search(name):
            continue
        volume = inputs.mosaic(size, voxel_type)
        make = Subjects(inputs, volume)
        peer = make.squashfuse("squashfuse_ll")
        ours = make.bvpfs("bvpfs", *pack_options).against(peer)
        loads = [Load(f"{name}, {load.name}", (*load.arguments, *bench_options)) for load in SHAPE_LOADS]
        comparison = Comparison(settings, volume, [peer, ours], loads, settings.repeats)
        if comparison.samples:
            rows.append([f"{name}, {volume.dimensions}", *(comparison.cell(ours, load) for load in loads)])
    if settings.rows.search("small files"):
        rows += small_files(inputs)
    print_table(
        "Other shapes: ms of bvpfs, and speed against squashfuse_ll",
        ["", *(load.name for load in SHAPE_LOADS)],
        rows,
    )


def small_files(inputs: Inputs) -> list[Row]:
    """One `cat` of many small volumes, so that looking them up and opening them counts."""
    settings = inputs.settings
    names = [f"{index:03}" for index in range(max(2, settings.size // 4))]
    size = (128, 128, 32)

    def write_raw(folder: Path) -> None:
        folder.mkdir()
        for name, slab in zip(names, mosaic.slabs(inputs.sources, (128, 128, 32 * len(names))), strict=True):
            slab.tofile(folder / f"{name}.raw")

    def write_assets(folder: Path) -> None:
        folder.mkdir()
        for name in names:
            output_of(
                *inputs.pack_command(Volume(raw / f"{name}.raw", size, "uint8"), folder / f"{name}.saf")
            )

    raw = inputs.made(f"small{len(names)}", write_raw)
    assets = inputs.made(inputs.asset_name(raw.name, (), "assets"), write_assets)
    image = inputs.squashed(raw)
    expected = b"".join((raw / f"{name}.raw").read_bytes() for name in names)

    def sample(backing: Path) -> Sample:
        ours = backing == assets
        warm_up(backing, len(expected))
        with mounts.bvpfs(settings, assets) if ours else mounts.squashfuse(image) as mount:
            files = [mount.root / (f"{name}/{RAW_IN_ASSET}" if ours else f"{name}.raw") for name in names]
            taken = time_command(["cat", *files])
            if output_of("cat", *files) != expected:
                raise BenchmarkError(f"{backing.name} gave wrong bytes")
        print(f"small files, {backing.name}: {taken.seconds * 1000:.1f} ms", file=sys.stderr)
        return taken

    samples = medians([image, assets], settings.repeats, sample)
    if not samples:
        return []
    cell = milliseconds(samples[assets].seconds, [samples[image].seconds])
    return [[f"small files, {len(names)} of 512 KiB", cell, *[ABSENT] * (len(SHAPE_LOADS) - 1)]]
