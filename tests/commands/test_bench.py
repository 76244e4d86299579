"""bvpfs bench: what each pattern reads, on every kind of target."""

import csv
import ctypes
import html.parser
import itertools
import json
import mmap
import os
import shutil
import struct
import subprocess

import numpy as np
import pytest
from support.program import need, run, wait_until

X, Y, Z = 150, 70, 61
SHAPE = ["--dims", f"{X}x{Y}x{Z}", "--type", "uint8x3"]
ORIENTED = "slicer,ray-nearest,ray-trilinear,ray-volume"
ALL = ["--pattern", f"scan,slice-xy,slice-xz,slice-yz,region,random,{ORIENTED}", "--repeats", 1]
SMALL = ["--edge", 14, "--orientations", 5]
IN_MOUNT = "v/level0/volume.raw"


@pytest.fixture(scope="module")
def voxels():
    voxels = np.random.default_rng(7).integers(0, 9, (Z, Y, X, 3), np.uint8)
    voxels[:32, :32, :80] = 0  # empty blocks that reach into the regions
    return voxels


@pytest.fixture(scope="module")
def raw(voxels, tmp_path_factory):
    path = tmp_path_factory.mktemp("bench") / "plain.raw"
    voxels.tofile(path)
    return path


@pytest.fixture(scope="module")
def asset(raw):
    path = raw.with_name("packed.bvp")
    run("pack", f"v={raw}", "-o", path, *SHAPE, "--block", "16x16x16")
    return path


@pytest.fixture(scope="module")
def linear(raw):
    """An asset whose one block is the raw file, which the reader cuts into cubes."""
    rgb = {"family": "mono", "count": 3, "size": 1, "type": "u", "microblockSize": 3}
    manifest = {
        "asset": {"version": "1.0"},
        "formats": [rgb | {"microblockDimensions": [1, 1, 1]}],
        "modalities": [{"block": 0}],
        "blocks": [{"dimensions": [X, Y, Z], "format": 0, "data": raw.name}],
    }
    raw.with_name("manifest.json").write_text(json.dumps(manifest))
    return raw.with_name("manifest.json")


def bench(*arguments):
    return json.loads(run("bench", "--json", *arguments).stdout)["results"]


def checksums(*arguments):
    return {(result["pattern"], result["checksum"], result["bytes"]) for result in bench(*arguments)}


def checksum_of(data, ranges):
    """As docs/bench.md defines it."""
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    xxh3.argtypes, xxh3.restype = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64], ctypes.c_uint64
    pieces = [(offset, data[offset : offset + size]) for offset, size in ranges]
    total = sum(xxh3(struct.pack("<Q", xxh3(piece, len(piece), 0)), 8, offset) for offset, piece in pieces)
    return f"{total % 2**64:016x}"


def rows(x, width, ys, zs):
    return [(((z * Y + y) * X + x) * 3, width * 3) for z in zs for y in ys]


@pytest.mark.parametrize(
    ("pattern", "ranges", "requests"),
    [
        ("scan", [(0, 2**20), (2**20, 2**20)], 2),
        ("slice-xy", rows(0, X, range(Y), [58]), 1),
        ("slice-xz", rows(0, X, [3], range(Z)), Z),
        ("slice-yz", rows(100, 1, range(Y), range(Z)), Y * Z),
        ("region", rows(95, 10, range(8), range(53, Z)), 64),
    ],
)
def test_patterns_read_what_they_say(raw, pattern, ranges, requests):
    (result,) = bench(raw, *SHAPE, "--pattern", pattern, "--centre", "100,3,58", "--edge", 10)
    assert result["checksum"] == checksum_of(raw.read_bytes(), ranges)
    assert (result["requests"], len(result["run_seconds"])) == (3 * requests, 3)


def test_random_follows_its_seed(raw):
    first, again, other = (bench(raw, *SHAPE, "--pattern", "random", "--seed", seed)[0] for seed in (5, 5, 6))
    assert first["checksum"] == again["checksum"] != other["checksum"]
    assert first["bytes"] == 3 * 2000 * 4096


def test_the_papers_patterns_take_as_many_samples_as_geometry_says(raw):
    slicer, *rays = bench(
        raw, *SHAPE, "--pattern", ORIENTED, "--edge", 16, "--access", "mmap", "--start", "fresh"
    )
    assert [ray["bytes"] for ray in rays] == [84 * 16**3 * edge**3 * 3 for edge in (1, 2, 4)]
    # Planes a unit apart meet the share of the voxels that is their normal's largest component.
    angles = np.radians(list(itertools.product(range(0, 360, 30), range(-90, 91, 30))))
    shares = [np.abs([np.sin(h) * np.cos(p), np.sin(p), np.cos(h) * np.cos(p)]).max() for h, p in angles]
    assert slicer["bytes"] == pytest.approx(sum(shares) * 16**3 * 3, rel=0.02)
    assert len(slicer["run_seconds"]) == 84


def test_the_papers_patterns_stay_around_the_centre(voxels, raw, tmp_path):
    arguments = [*SHAPE, "--pattern", ORIENTED, *SMALL, "--centre", "120,40,40"]
    changed = np.full_like(voxels, 99)
    changed[25:55, 25:55, 105:135] = voxels[25:55, 25:55, 105:135]
    changed.tofile(tmp_path / "far.raw")
    changed[39:41, 39:41, 119:121] = 99
    changed.tofile(tmp_path / "near.raw")
    expected = checksums(raw, *arguments)
    assert checksums(tmp_path / "far.raw", *arguments) == expected
    assert checksums(tmp_path / "near.raw", *arguments).isdisjoint(expected)


@pytest.mark.parametrize("centre", ["75,35,30", "1,68,60"])
def test_checksums_are_the_same_on_every_target(raw, asset, linear, mount, centre):
    course = [*ALL, *SMALL, "--centre", centre]
    expected = checksums(raw, *SHAPE, *course)
    assert len(expected) == 10
    assert (
        checksums(raw, *SHAPE, *course, "--access", "mmap", "--threads", 3, "--checksum", "after") == expected
    )
    assert checksums((mount(asset) / IN_MOUNT).with_suffix(".nhdr"), *course) == expected
    assert (
        checksums(asset, linear, *course, "--chunking", "adaptive,analytical,fixed:8", "--threads", 2)
        == expected
    )


def test_direct_reads_need_no_alignment(raw, asset, mount):
    course = ["--pattern", "scan,slice-xy,slice-xz,region", "--edge", 9, "--repeats", 1]
    direct = checksums(raw, mount(asset) / IN_MOUNT, *SHAPE, *course, "--access", "direct")
    assert direct == checksums(raw, *SHAPE, *course)


def test_cold_runs_decode_and_warm_runs_do_not(asset):
    cold, warm = bench(asset, "--pattern", "slice-xz", "--start", "cold,warm", "--centre", "0,40,0")
    assert cold["decoded_per_byte"] >= 8 and cold["fetched_per_byte"] > 0
    assert (warm["decoded_per_byte"], warm["fetched_per_byte"], warm["hit_rate"]) == (0, 0, 1)


def test_adaptive_cubes_shrink_until_a_layer_of_rays_fits(linear):
    course = ["--pattern", "ray-nearest", "--edge", 56, "--orientations", 4, "--start", "fresh"]
    fixed, adaptive = bench(linear, *course, "--cache-size", "200K", "--chunking", "fixed:16,adaptive")
    assert 3 * adaptive["fetched_per_byte"] < fixed["fetched_per_byte"]


def test_a_cold_start_empties_the_page_cache(raw):
    need(shutil.which("fincore"), "no fincore")
    if subprocess.check_output(["stat", "-fc", "%T", raw]).strip() == b"tmpfs":
        pytest.skip("the temporary folder is in memory")

    def cached_after(start):
        raw.read_bytes()
        bench(raw, *SHAPE, "--pattern", "region", "--edge", 1, "--start", start)
        return int(subprocess.check_output(["fincore", "-nbo", "RES", raw])) / raw.stat().st_size

    assert cached_after("cold") < 0.5 < cached_after("fresh")


def test_a_mount_reports_its_counters_and_a_plain_file_has_none(raw, asset, mount):
    header = mount(asset) / "v/level0/volume.nhdr"
    plain, mounted = bench(raw, header, *SHAPE, "--pattern", "scan", "--repeats", 1)
    assert plain["decoded_per_byte"] is None
    assert 0.5 < mounted["decoded_per_byte"] <= 1


def traced(path, file):
    with path.open(newline="") as lines:
        return [
            (int(row["offset"]), int(row["size"])) for row in csv.DictReader(lines) if row["file"] == file
        ]


def test_a_trace_of_a_real_tool_replays_to_the_same_requests(raw, asset, mount, tmp_path):
    need(shutil.which("teem-unu"), "no teem-unu")
    recorded, replayed = tmp_path / "recorded.csv", tmp_path / "replayed.csv"
    first = mount(asset, "--trace", recorded)
    with (first / IN_MOUNT).open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        assert mapped[1_500_000] == raw.read_bytes()[1_500_000]
    wait_until(lambda: traced(recorded, IN_MOUNT))  # while it is still mounted
    subprocess.run(["teem-unu", "minmax", first / "v/level0/volume.nhdr"], check=True, capture_output=True)
    first.unmount()

    second = mount(asset, "--trace", replayed)
    results = bench(second / IN_MOUNT, "--trace", recorded, "--repeats", 1) + bench(
        raw, asset, "--trace", recorded
    )
    second.unmount()
    requests = traced(recorded, IN_MOUNT)
    assert len(requests) > 2
    assert traced(replayed, IN_MOUNT) == requests
    assert {result["checksum"] for result in results} == {checksum_of(raw.read_bytes(), requests)}


@pytest.mark.parametrize(
    "text",
    [
        'seconds,file,offset,size\n0.1,"a,""b""",7,100\n0.2,"c",0,5\n#N/A,"a,""b""",5000,3\n',
        "\ufeffMy reads;;\r\n\r\nSize; OFFSET ;\r\n100;7;\r\n;;\r\n3;5000;\r\n",
        '"offset"\t"size"\r"7"\t"100"\r5000.0\t3',
    ],
)
def test_traces_are_read_as_people_save_them(raw, tmp_path, text):
    (tmp_path / "trace.csv").write_bytes(text.encode())
    (result,) = bench(raw, "--trace", tmp_path / "trace.csv")
    assert result["checksum"] == checksum_of(raw.read_bytes(), [(7, 100), (5000, 3)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "not a trace"),
        ("offset,size\n", "holds no reads"),
        ("offset,size\n0,1\n1.07E+09,5\n", "line 3: the offset '1.07E+09'"),
        ("offset,size\n4,096,512\n", "line 2 has 3 fields"),
        ("offset,size\n900000000,1\n", "larger volume"),
        ("offset,size\n0,900000000000\n", "the limit is"),
    ],
)
def test_bad_traces_are_refused(raw, tmp_path, text, message):
    (tmp_path / "trace.csv").write_text(text)
    assert message in run("bench", raw, "--trace", tmp_path / "trace.csv", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "--dims"),
        (["--dims", "150x70x60", "--type", "uint8x3"], 1, "is not 150x70x60"),
        ([*SHAPE, "--pattern", "scna"], 2, "not one of scan"),
        ([*SHAPE, "--pattern", "replay"], 2, "--trace"),
        ([*SHAPE, "--cache-size", "1G"], 2, "needs a SOURCE"),
        ([*SHAPE, "--centre", "150,0,0"], 2, "outside the volume"),
        ([*SHAPE, "--threads", "0"], 2, "from 1 to"),
        ([*SHAPE, "--report", "scan.bvp"], 2, "must end in .html"),
    ],
)
def test_mistakes_are_named(raw, arguments, status, message):
    assert message in run("bench", raw, *arguments, status=status).stderr


def test_a_damaged_block_fails_the_run(asset, tmp_path):
    data = bytearray(asset.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 64] = bytes(64)
    (tmp_path / "damaged.bvp").write_bytes(data)
    result = run("bench", tmp_path / "damaged.bvp", "--pattern", "scan", "--threads", 2, status=1)
    assert result.stdout == b""


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def count(self, name, style=None):
        return sum(tag == name and attributes.get("class") == style for tag, attributes in self.tags)


def test_the_report_has_every_chart_and_keeps_names_as_text(asset, tmp_path):
    odd = tmp_path / '<script>&"x.bvp'
    os.link(asset, odd)
    sweep = ["--cache-size", "4M,8M,16M", "--chunking", "fixed,adaptive"]
    table = run(
        "bench", odd, "--pattern", "region,slicer", *SMALL, *sweep, "--report", tmp_path / "r.html"
    ).stdout
    assert len(table.splitlines()) == 1 + 12

    page = Page(tmp_path / "r.html")
    assert (page.count("rect", "box"), page.count("polyline"), page.count("svg", "map")) == (12, 8, 6)
    assert odd.name in page.text
    assert not [tag for tag, attributes in page.tags if tag == "script" or {"src", "href"} & set(attributes)]
