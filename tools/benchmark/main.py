"""Compares bvpfs with its peers, checks the bytes that they serve, and prints Markdown tables."""

import argparse
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import mosaic
from inputs import Inputs
from settings import BenchmarkError, Settings
from suite_local import local, shapes
from suite_pack import pack
from suite_paper import paper
from suite_remote import remote, remote_slow
from suite_scale import scale

ROOT = Path(__file__).resolve().parents[2]
SUITES = {
    "local": local,
    "shapes": shapes,
    "scale": scale,
    "remote": remote,
    "remote-slow": remote_slow,
    "pack": pack,
    "paper": paper,
}
EXAMPLES = """examples:
  tools/benchmark/run                       the main table
  tools/benchmark/run all --size 256        a quick look at everything
  tools/benchmark/run local --rows xz --columns 'LZ4|default' --pack-options='--block 64x64x16'
"""


def whole_number(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def name_filter(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{text}' is not a regular expression: {error}") from error


def volumes(text: str) -> str:
    return text if text in mosaic.BUILT_IN else os.path.abspath(text)


def parse_arguments() -> tuple[list[str], Settings]:
    parser = argparse.ArgumentParser(
        "tools/benchmark/run",
        description=__doc__,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} or all (default: local)")
    add(
        "--volumes",
        type=volumes,
        default="mricron" if mosaic.MRICRON.is_dir() else "synthetic",
        metavar="FROM",
        help="what mosaics are made of: mricron (the default if installed), synthetic or a folder",
    )
    add(
        "--size",
        type=whole_number,
        default=1024,
        metavar="N",
        help="the edge of the main mosaic; other inputs scale with it (default: 1024)",
    )
    add("--repeats", type=whole_number, default=3, metavar="N", help="runs to take a median of (default: 3)")
    add(
        "--orientations",
        type=whole_number,
        default=84,
        metavar="N",
        help="for the paper's experiment (default: 84)",
    )
    add(
        "--rows",
        type=name_filter,
        default="",
        metavar="REGEX",
        help="run only the patterns or cases that match",
    )
    add(
        "--columns",
        type=name_filter,
        default="",
        metavar="REGEX",
        help="run only the mounts or ways of reading that match",
    )
    add("--pack-options", type=shlex.split, default=[], metavar="WORDS", help="more options for bvpfs pack")
    add("--mount-options", type=shlex.split, default=[], metavar="WORDS", help="more options for bvpfs mount")
    add("--prepare", action="store_true", help="make the inputs, and time nothing")
    add(
        "--work",
        type=Path,
        default=ROOT / "build/benchmark",
        metavar="DIR",
        help="where inputs are kept (default: build/benchmark)",
    )
    add(
        "--bvpfs",
        type=Path,
        default=ROOT / "build/bvpfs",
        metavar="FILE",
        help="the program (default: build/bvpfs)",
    )
    add(
        "--baseline",
        type=Path,
        metavar="FILE",
        help="another build of bvpfs, to time beside each column of this one",
    )
    options = parser.parse_intermixed_args()

    suites = list(SUITES) if options.suites == ["all"] else options.suites or ["local"]
    for suite in set(suites) - set(SUITES):
        parser.error(f"'{suite}' is not one of {', '.join(SUITES)} or all")
    if options.size < 32:
        parser.error("--size must be 32 or more")
    if not options.bvpfs.is_file():
        parser.error(f"{options.bvpfs} does not exist; build it with tools/quickstart, or give --bvpfs")
    del options.suites
    options.bvpfs, options.work = options.bvpfs.resolve(), options.work.resolve()
    options.baseline = options.baseline and options.baseline.resolve()
    if options.prepare:
        options.repeats = 0
    return suites, Settings(**vars(options))


def main() -> None:
    suites, settings = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that mounts are undone
    try:
        inputs = Inputs(settings)
        for suite in suites:
            SUITES[suite](inputs)
    except FileNotFoundError as error:
        sys.exit(
            f"benchmark: {error.filename} was not found; tools/packages.txt lists what the benchmark needs"
        )
    except (BenchmarkError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"benchmark: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
