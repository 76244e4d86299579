"""Volumes far larger than the cache, and a manifest of a million blocks."""

from pathlib import Path

import mounts
import numpy as np
from inputs import Inputs, digest
from settings import output_of
from subjects import Subjects
from tables import mebibytes, milliseconds, number, print_table
from timing import DIRECT_SCAN, SCAN, Race, Sample, check_asset, medians, warm_up

ONE_GIB = (1024, 1024, 1024)
TEN_GIB = (2048, 2048, 2560)


def scale(inputs: Inputs) -> None:
    scans(inputs)
    if inputs.settings.rows.search("many blocks"):
        many_blocks(inputs)


def scans(inputs: Inputs) -> None:
    settings = inputs.settings
    cases = [
        ("main", ONE_GIB, (), (), [SCAN, DIRECT_SCAN]),
        ("main, 32³ blocks, 8 MiB cache", ONE_GIB, ("--block", "32x32x32"), ("--cache-size", "8M"), [SCAN]),
        ("large", TEN_GIB, (), (), [SCAN, DIRECT_SCAN]),
        ("large, 256 MiB cache", TEN_GIB, (), ("--cache-size", "256M"), [SCAN]),
    ]
    rows = []
    races: dict[Path, Race] = {}  # each reads its raw file once, for the checksum
    for name, size, pack_options, mount_options, loads in cases:
        if not settings.rows.search(name):
            continue
        volume = inputs.mosaic(size)
        subject = Subjects(inputs, volume).bvpfs(name, *pack_options, mount_options=mount_options)
        race = races.setdefault(volume.path, Race(settings, volume))
        repeats = settings.repeats if size == ONE_GIB else min(settings.repeats, 1)
        for (_, load), sample in race.run([(subject, load) for load in loads], repeats).items():
            speed = number(volume.bytes / sample.seconds / 1e9)
            rows.append(
                [
                    f"{name}: {load.name}",
                    volume.dimensions,
                    speed,
                    number(sample.decoded_per_byte),
                    mebibytes(sample.peak_memory),
                ]
            )
    print_table("Scale", ["", "size", "GB/s", "bytes decoded a byte served", "peak resident MiB"], rows)


def many_blocks(inputs: Inputs) -> None:
    settings = inputs.settings
    edge = max(2, 100 * settings.size // 1024)  # in blocks

    def noise(blocks: int) -> Path:
        voxels = 4 * blocks
        volume = inputs.volume(
            "noise",
            (voxels, voxels, voxels),
            "uint8",
            lambda path: path.write_bytes(np.random.default_rng(1).bytes(voxels**3)),
        )
        asset = inputs.packed(volume, "--block", "4x4x4")
        check_asset(settings, asset, volume)
        return asset

    many, one = noise(edge), noise(1)
    source = Path(__file__).with_name("sax_time.cpp")
    parser = inputs.made(
        f"sax_time-{digest(source.read_bytes())}", lambda path: output_of("c++", "-O2", "-o", path, source)
    )
    with mounts.bvpfs(settings, many) as mount:
        manifest = (mount.root / "manifest.json").read_bytes()

    def sample(subject: Path) -> Sample:
        warm_up(subject, 4 * len(manifest))
        if subject == parser:
            return Sample(float(output_of(parser, stdin=manifest)))
        with mounts.bvpfs(settings, subject) as mount:
            return Sample(mount.seconds, mount.memory("VmRSS"))

    if samples := medians([parser, many, one], settings.repeats, sample):
        rows = [
            ["manifest, MiB", mebibytes(len(manifest))],
            ["nlohmann's SAX parser alone, ms", milliseconds(samples[parser].seconds)],
            ["mount, ms", milliseconds(samples[many].seconds)],
            ["mount over parser", number(samples[many].seconds / samples[parser].seconds)],
            [
                "resident bytes a block",
                number((samples[many].peak_memory - samples[one].peak_memory) / edge**3),
            ],
        ]
        print_table(f"{edge**3:,} distinct blocks", ["", "value"], rows)
