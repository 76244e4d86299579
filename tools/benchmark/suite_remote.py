"""Mounts over HTTP with cold caches, beside rclone and squashfuse_ll on top of it."""

import statistics

import mosaic
from inputs import Inputs
from mounts import Link
from subjects import Subject, Subjects
from tables import ABSENT, Comparison, chosen, milliseconds, print_table
from timing import REGION, SCAN, SLICE_XY, SLICE_XZ


def remote(inputs: Inputs) -> None:
    over_link(inputs, Link(20, 1000), (1024, 1024, 1024))


def remote_slow(inputs: Inputs) -> None:
    over_link(inputs, Link(100, 100), (512, 512, 512))  # the peers would need minutes for the main mosaic


def over_link(inputs: Inputs, link: Link, size: mosaic.Size) -> None:
    settings = inputs.settings
    volume = inputs.mosaic(size)
    make = Subjects(inputs, volume, link)
    peers = [make.rclone("rclone, raw file"), make.squashfuse("squashfuse_ll LZ4 over rclone")]
    zstd_peer = make.squashfuse("squashfuse_ll zstd over rclone", "zstd")
    subjects = [
        *peers,
        make.bvpfs("bvpfs SAF").against(*peers),
        make.bvpfs("bvpfs ZIP", container="zip").against(*peers),
        make.bvpfs("bvpfs folder", container="folder").against(*peers),
        zstd_peer,
        make.bvpfs("bvpfs zstd", "--codec", "zstd").against(peers[0], zstd_peer),
    ]
    # The link sets the pace, so one run is steady enough.
    loads = chosen(settings, SCAN, SLICE_XZ, REGION, SLICE_XY)
    comparison = Comparison(settings, volume, subjects, loads, min(settings.repeats, 1))
    if not comparison.samples:
        return

    def mounting(subject: Subject) -> str:
        return milliseconds(
            statistics.median(comparison.samples[subject, load].mount_seconds for load in loads)
        )

    def share_of_link(subject: Subject) -> str:
        scan = comparison.sample(subject, SCAN)
        if not scan or not subject.is_bvpfs:  # the peers do not count what they fetch
            return ABSENT
        return f"{scan.bytes_fetched * 8 / scan.seconds / (link.megabits * 1e6):.0%}"

    print_table(
        f"HTTP at {link.round_trip_ms} ms and {link.megabits} Mbit/s, {volume.dimensions}: ms, and "
        "speed against the faster of rclone and squashfuse_ll with the same codec",
        comparison.headings(),
        [
            *comparison.rows(),
            ["mount", *map(mounting, comparison.subjects)],
            ["share of the link in a scan", *map(share_of_link, comparison.subjects)],
        ],
    )
