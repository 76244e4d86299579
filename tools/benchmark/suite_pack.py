"""The speed, size and memory of `bvpfs pack`, beside mksquashfs."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import mosaic
from inputs import Inputs, Volume, squash_command
from settings import output_of
from suite_scale import TEN_GIB
from tables import Row, mebibytes, milliseconds, number, print_table
from timing import Sample, check_asset, medians, time_command, warm_up

SQUASHFS = {"mksquashfs LZ4": "lz4", "mksquashfs zstd": "zstd"}
PACK: dict[str, list[str]] = {"pack --fast": ["--fast"], "pack": [], "pack --codec zstd": ["--codec", "zstd"]}


def pack(inputs: Inputs) -> None:
    settings = inputs.settings
    rows = []
    if names := [name for name in [*SQUASHFS, *PACK] if settings.rows.search(name)]:
        rows += speeds(inputs, inputs.mosaic(), names, settings.repeats)
    if settings.rows.search("large"):
        rows += speeds(inputs, inputs.mosaic(TEN_GIB), ["pack"], min(settings.repeats, 1))
    print_table(
        "Packing at one level, with speed against mksquashfs with the same codec",
        ["", "size", "ms", "GB/s", "output MiB", "peak resident MiB"],
        rows,
    )
    if settings.rows.search("sizes") and not settings.prepare:
        sizes(inputs)


def speeds(inputs: Inputs, volume: Volume, names: Sequence[str], repeats: int) -> list[Row]:
    written: dict[str, int] = {}

    def sample(name: str) -> Sample:
        with tempfile.TemporaryDirectory(dir=inputs.settings.work) as folder:
            output = Path(folder, "packed.saf")
            warm_up(volume.path, volume.bytes // 2)  # the output is about that large
            if name in SQUASHFS:
                taken = time_command(squash_command(volume.path, output, SQUASHFS[name]))
            else:
                taken = time_command(inputs.pack_command(volume, output, *PACK[name]))
                if name not in written:
                    check_asset(inputs.settings, output, volume)
            written[name] = output.stat().st_size
            return taken

    samples = medians(names, repeats, sample)
    rows = []
    for name, taken in samples.items():
        rival = (
            samples.get("mksquashfs zstd" if "zstd" in name else "mksquashfs LZ4") if name in PACK else None
        )
        time = milliseconds(taken.seconds, [rival.seconds] if rival else [])
        speed = number(volume.bytes / taken.seconds / 1e9)
        rows.append(
            [
                f"`{name}`",
                volume.dimensions,
                time,
                speed,
                mebibytes(written[name]),
                mebibytes(taken.peak_memory),
            ]
        )
    return rows


def sizes(inputs: Inputs) -> None:
    """Of the volumes that the mosaic is made from, each packed alone."""
    totals = dict.fromkeys(["uncompressed", *SQUASHFS, *PACK], 0)
    for source in inputs.sources:
        with tempfile.TemporaryDirectory(dir=inputs.settings.work) as folder:
            depth, height, width = source.shape
            size: mosaic.Size = (width, height, depth)
            volume = Volume(Path(folder, "volume.raw"), size, "uint8")
            source.tofile(volume.path)
            totals["uncompressed"] += volume.bytes
            for index, name in enumerate([*SQUASHFS, *PACK]):
                output = Path(folder, f"{index}.saf")
                if name in SQUASHFS:
                    output_of(*squash_command(volume.path, output, SQUASHFS[name]))
                else:
                    output_of(*inputs.pack_command(volume, output, *PACK[name]))
                    check_asset(inputs.settings, output, volume)
                totals[name] += output.stat().st_size
    rows = [[name, f"{total:,}", number(totals["uncompressed"] / total)] for name, total in totals.items()]
    print_table(
        f"Sizes of the {len(inputs.sources)} volumes, each packed alone", ["", "bytes", "ratio"], rows
    )
