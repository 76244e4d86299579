"""What `bvpfs pack` writes, against a naive reader and plain downsampling."""

import itertools
import math
import os
import subprocess
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from support.bvp import Asset, noise
from support.packed import Packed, with_checksum
from support.program import run

TYPES = "uint8 int8 uint16 int16 uint32 int32 uint64 int64 float32 float64".split()


@pytest.fixture
def pack(tmp_path):
    """pack(voxels, *options) packs an array indexed by z, y and x, or by frame, z, y, x and component."""
    numbers = itertools.count()

    def pack_one(voxels, *options, suffix=".bvp", **keywords):
        frames, depth, height, width, components = (1, *voxels.shape, 1) if voxels.ndim == 3 else voxels.shape
        output = tmp_path / f"packed{next(numbers)}{suffix}"
        shape = ["--dims", f"{width}x{height}x{depth}", "--frames", frames]
        shape += ["--type", f"{voxels.dtype.name}x{components}"]
        run("pack", "v=-", "-o", output, *shape, *options, input=voxels.tobytes(), **keywords)
        return output

    return pack_one


def halve(voxels, reduce):
    """Calls reduce with the list of voxels, each a tuple, under every coarse voxel."""
    frames, *size, components = voxels.shape
    coarse = np.empty((frames, *((side + 1) // 2 for side in size), components), voxels.dtype)
    for frame, z, y, x in np.ndindex(coarse.shape[:4]):
        under = voxels[frame, 2 * z : 2 * z + 2, 2 * y : 2 * y + 2, 2 * x : 2 * x + 2]
        coarse[frame, z, y, x] = reduce(list(map(tuple, under.reshape(-1, components).tolist())))
    return coarse


def mean(voxels):
    def of(values):
        numbers = [Fraction(value) for value in values if not math.isnan(value)]
        exact = sum(numbers) / len(numbers) if numbers else math.nan
        return round(exact) if isinstance(values[0], int) else float(exact)

    return [of(values) for values in zip(*voxels, strict=True)]


def most_frequent(voxels):
    return Counter(voxels).most_common(1)[0][0]


@pytest.mark.parametrize("seed", range(40))
def test_random_volumes_come_back_at_every_level(pack, seed):
    rng = np.random.default_rng(seed)
    dtype = np.dtype(TYPES[seed % 10])
    shape = (rng.integers(1, 3), *rng.integers(1, 15, 3), rng.choice([1, 1, 3]))
    voxels = noise(shape, dtype, seed).copy()
    if dtype.kind == "f":
        voxels = rng.integers(-999, 999, shape).astype(dtype)
        voxels[rng.random(shape) < 0.1] = np.nan
    voxels[:, :, : shape[2] // 2] = voxels[0, 0, 0, 0]
    holds_labels = seed >= 30
    if holds_labels:
        voxels = rng.choice(np.array([0, 7, 100], dtype), shape)

    options = ["--levels", 9, "--block", "x".join(map(str, rng.integers(2, 10, 3)))]
    options += ["--codec", rng.choice(["lz4s", "raw", "deflate", "zstd"])]
    options += ["--format", rng.choice(["saf", "zip", "folder"])]
    options += [option for option in ["--fast", "--differential"] if rng.random() < 0.5]
    output = pack(voxels, *options, *(["--labels", "v"] if holds_labels else []))

    packed = Packed(output)
    levels = packed.levels()
    assert levels[0].tobytes() == voxels.tobytes()
    assert levels[-1].shape[1:4] == (1, 1, 1)
    assert packed.modalities[0]["BVPFS_range"] == [float(np.nanmin(voxels)), float(np.nanmax(voxels))]
    for fine, coarse in itertools.pairwise(levels):
        expected = halve(fine, most_frequent if holds_labels else mean)
        if dtype.kind == "f":
            np.testing.assert_allclose(coarse, expected, rtol=1e-6, atol=1e-9)
        else:
            np.testing.assert_array_equal(coarse, expected)
    assert run("cat", output, "--level", len(levels) // 2).stdout == levels[len(levels) // 2].tobytes()


@pytest.mark.parametrize("block", ["256x16x16", "300x77x3", "999x999x999"])
def test_a_large_volume_streams_through_many_slabs(pack, block):
    voxels = noise((2, 37, 700, 800, 1)).copy()
    voxels[:, :, ::2] = 9
    levels = Packed(pack(voxels, "--block", block, "--codec", "raw")).levels()
    assert levels[0].tobytes() == voxels.tobytes() and len(levels) == 6
    for fine, coarse in itertools.pairwise(levels):
        even = np.pad(fine[..., 0], [(0, 0), *((0, side % 2) for side in fine.shape[1:4])], "edge")
        corners = (even[:, z::2, y::2, x::2].astype(np.float32) for z, y, x in np.ndindex(2, 2, 2))
        assert np.array_equal(coarse[..., 0], np.rint(sum(corners) / 8))


def test_one_giant_lz4s_block(pack):
    voxels = np.tile(noise((1, 4, 1000)), (70, 130, 1))
    output = pack(voxels, "--block", "1000x520x70", "--levels", 1)
    packed = Packed(output)
    assert [leaf["encoding"] for leaf in packed.leaves] == ["lz4s"]
    assert packed.levels()[0].tobytes() == voxels.tobytes() == run("cat", output).stdout


def test_extreme_floats_keep_their_bits_and_do_not_overflow(pack):
    greatest = np.finfo(np.float64).max
    voxels = np.array([greatest, greatest, np.inf, 1, np.nan, np.nan, -0.0, -np.inf]).reshape(1, 1, 8)
    voxels.view(np.uint64)[0, 0, 4] |= np.uint64(0x123)
    packed = Packed(pack(voxels, "--levels", 2, "--codec", "zstd"))
    fine, coarse = packed.levels()
    assert fine.tobytes() == voxels.tobytes()
    np.testing.assert_array_equal(coarse.ravel(), [greatest, np.inf, np.nan, -np.inf])
    assert packed.modalities[0]["BVPFS_range"] == [0, greatest]
    assert packed.roots()[0][0]["BVPFS_factor"] == [2, 1, 1]


def test_blocks_are_reused_only_if_shape_and_bytes_agree(pack):
    packed = Packed(pack(np.zeros((8, 20, 20), np.uint8), "--block", "8x8x8", "--levels", 1))
    assert sorted(leaf["dimensions"] for leaf in packed.leaves) == [
        [4, 4, 8],
        [4, 8, 8],
        [8, 4, 8],
        [8, 8, 8],
    ]


def test_noise_is_stored_raw_and_needs_no_extension(pack):
    packed = Packed(pack(noise((20, 20, 20)), "--codec", "zstd"))
    assert {leaf["encoding"] for leaf in packed.leaves} == {"raw"} and not packed.required


def test_frames_share_blocks_and_differ_only_where_that_is_smaller(pack):
    frames = np.repeat(noise((1, 16, 16, 48, 1)), 4, axis=0)
    frames[:, 3, 3, 20] = np.arange(4).reshape(4, 1)
    frames[:, :, :, 32:] = noise((4, 16, 16, 16, 1), seed=1)
    options = ["--block", "16x16x16", "--levels", 1]
    plain, differential = Packed(pack(frames, *options)), Packed(pack(frames, *options, "--differential"))
    assert len(plain.leaves) == len(differential.leaves) == 1 + 4 + 4 and not plain.required
    assert [leaf["BVPFS_base"] for leaf in differential.leaves if "BVPFS_base" in leaf] == [1, 1, 1]
    assert differential.levels()[0].tobytes() == frames.tobytes()


def test_the_manifest_comes_first_and_then_each_level_in_order(pack):
    output = pack(noise((40, 40, 40)), "--block", "8x8x8", "--levels", 3)
    packed = Packed(output)
    placed = [placement["block"] for (root,) in packed.roots() for placement in root["placements"]]
    assert list(packed.members) == ["manifest.json", *(packed.blocks[block]["data"] for block in placed)]
    assert b"  " not in output.read_bytes()[:10_000]


def test_a_large_saf_is_not_copied_to_make_room_for_its_index(pack):
    voxels = noise((80, 512, 512))
    packed = Packed(pack(voxels, "--block", "32x16x16", "--levels", 1))
    order = [int(name.removeprefix("b/")) for name in list(packed.members)[1:]]
    moved = order.index(0)
    assert 0 < moved < 50 and order[moved:] + order[:moved] == sorted(order)
    assert packed.levels()[0].tobytes() == voxels.tobytes()


def test_a_manifest_may_outgrow_the_room_left_for_it(tmp_path):
    voxels = noise((70, 90, 100))
    asset = Asset.of(voxels, edge=100, encoding="raw")
    asset.manifest["asset"]["description"] = "long " * 20_000
    run("pack", asset.write(tmp_path / "old.saf"), "-o", tmp_path / "new")
    packed = Packed(tmp_path / "new")
    assert packed.manifest["asset"]["description"] == "long " * 20_000
    assert packed.levels()[0].tobytes() == voxels.tobytes()


def test_options_for_raw_input_never_change_an_asset(pack, tmp_path):
    asset = pack(noise((2, 2, 2)))
    assert "is a BVP asset" in run("pack", asset, "--big-endian", "-o", tmp_path / "new", status=2).stderr
    run("pack", asset, "-", "--dims", "1x1x1", "--type", "int8", "-o", tmp_path / "new", input=b"x")
    assert [Packed(tmp_path / "new").levels(index)[0].dtype.name for index in (0, 1)] == ["uint8", "int8"]


@pytest.mark.parametrize("options", [[], ["--codec", "zstd", "--differential", "--format", "zip"]])
def test_the_bytes_do_not_depend_on_the_number_of_cores(pack, options):
    voxels = noise((2, 20, 100, 300, 1)) // 64
    voxels[1, :, :90] = voxels[0, :, :90]
    one_core = {min(os.sched_getaffinity(0))}
    alone = pack(voxels, *options, preexec_fn=lambda: os.sched_setaffinity(0, one_core))
    assert alone.read_bytes() == pack(voxels, *options).read_bytes()


def test_a_zip_of_over_65535_members(pack):
    voxels = np.arange(66_000, dtype=np.uint32).reshape(66, 10, 100)
    output = pack(voxels, "--block", "1x1x1", "--levels", 1, "--codec", "raw", suffix=".ZIP")
    subprocess.run(["unzip", "-tq", output], check=True)
    assert run("cat", output).stdout == voxels.tobytes()


def test_several_inputs_take_their_own_options(tmp_path):
    ct, mask = noise((4, 5, 6), "int16"), noise((4, 5, 6))
    (tmp_path / "ct=1.raw").write_bytes(ct.tobytes())
    (tmp_path / "mask.raw").write_bytes(b"header" + mask.tobytes())
    (tmp_path / "names.txt").write_text('1 left\\"\n2 šiv\n')
    words = "ct=ct=1.raw mask=mask.raw --dims 6x5x4 --type uint8 --type ct=int16 --offset mask=6"
    run(
        "pack",
        *words.split(),
        "--spacing",
        "ct=0.5,1,2",
        "--labels",
        "mask=names.txt",
        "-o",
        "out/",
        cwd=tmp_path,
    )

    packed = Packed(tmp_path / "out")
    assert [packed.levels(index)[0].tobytes() for index in (0, 1)] == [ct.tobytes(), mask.tobytes()]
    first, second = packed.modalities
    assert (first["name"], first["voxelSize"], first["volumeSize"]) == ("ct", [0.5, 1, 2], [3, 5, 8])
    assert "BVPFS_labels" not in first and "voxelSize" not in second and second["volumeSize"] == [1, 1, 1]
    assert second["BVPFS_labels"] == [{"value": 1, "name": 'left\\"'}, {"value": 2, "name": "šiv"}]


@pytest.mark.parametrize("name", ["1", "modality1", "mask", "mask.v2.raw"])
def test_labels_find_an_input_that_has_no_name(tmp_path, name):
    inputs = [tmp_path / "masked.raw", tmp_path / "mask.v2.raw"]
    for path in inputs:
        path.write_bytes(b"x")
    run("pack", *inputs, "--dims", "1x1x1", "--type", "uint8", "--labels", name, "-o", tmp_path / "out")
    assert [modality.get("BVPFS_labels") for modality in Packed(tmp_path / "out").modalities] == [None, []]


def test_repacking_keeps_everything_but_the_codec_and_levels(pack, tmp_path):
    voxels = noise((3, 9, 10, 11, 2), "int16") // 1000
    folder = pack(voxels, "--format", "folder", "--labels", "v", "--spacing", "1,2,3", "--frame-seconds", 2)
    manifest = folder / "manifest.json"
    extras = '"semanticType":"CT","description":"d","BVPFS_scale":{"slope":2,"intercept":1},'
    extras += '"BVPFS_origin":[1,2,0.1],"BVPFS_direction":[[0,1,0],[-1,0,0],[0,0,1]],'
    text = manifest.read_text().replace('"name":', extras + '"name":')
    text = text.replace('"version"', '"author":"A","copyright":"C","version"')
    edited = "{" + text.split("\n", 2)[2]  # without the line of the old checksum
    manifest.write_bytes(with_checksum(edited.encode(), b"BVPFS_manifestChecksum"))
    run("pack", folder, pack(voxels[0, ..., 0]), "--codec", "zstd", "--levels", 2, "-o", tmp_path / "new")

    old, new = Packed(folder), Packed(tmp_path / "new")
    assert {**new.modalities[0], "block": 0} == {**old.modalities[0], "block": 0}
    assert (new.manifest["asset"]["author"], new.manifest["asset"]["copyright"]) == ("A", "C")
    assert new.required == ["BVPFS_zstd"] and len(new.levels()) == 2 and len(new.modalities) == 2
    assert new.levels()[0].tobytes() == voxels.tobytes()


def test_assets_of_other_writers_survive_repacking(shared, tmp_path):
    names = ["wscg2023/astc-4x4x4.bvp.saf", "wscg2023/untyped-4-bytes.bvp", "wscg2023/edge-reuse.bvp.saf"]
    for name in [*names, "vpt2020/two-modalities.bvp", "bvp-tools/int16.zip"]:
        run("pack", shared / "corpus" / name, "-o", tmp_path / "new", "--force")
        assert run("cat", tmp_path / "new").stdout == run("cat", shared / "corpus" / name).stdout
    for name in names[:2]:
        error = run("pack", shared / "corpus" / name, "-o", tmp_path / "no", "--levels", 2, status=2).stderr
        assert "cannot be averaged" in error


def test_the_real_volumes_pack_smaller_than_with_the_papers_converter(shared, tmp_path):
    totals = Counter()
    for volume in (shared / "volumes").glob("*.lz4"):
        raw = tmp_path / volume.stem
        subprocess.run(["lz4", "-dq", volume, raw], check=True)
        for codec in ["lz4s", "zstd"]:
            run("pack", raw, "--levels", 1, "--codec", codec, "-o", tmp_path / "out", "--force")
            totals[codec] += (tmp_path / "out").stat().st_size / 22_478_024
        raw.unlink()
    assert 0 < totals["lz4s"] <= 0.90 and totals["zstd"] <= 0.55
