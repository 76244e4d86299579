"""The disk cache, warm and --offline."""

import contextlib
import os
import random
import resource
import shutil
import subprocess

import pytest
from support.bvp import Asset, noise
from support.program import BVPFS, run, wait_until
from support.servers import CONTAINERS, RAW, Response, publish

LARGE = (192, 256, 256)


def files_in(cache):
    return sorted(path for path in cache.rglob("*") if path.is_file())


def disk_use(cache):
    return sum(path.stat().st_blocks * 512 for path in files_in(cache))


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_warmed_asset_mounts_offline(web, site, mount, name):
    voxels = publish(site / name)
    assert "not in the disk cache" in run("info", f"{web.url}/{name}", "--offline", status=1).stderr
    assert "32 blocks" in run("warm", f"{web.url}/{name}").stderr
    requests = len(web.requests)
    assert (mount(f"{web.url}/{name}", "-o", "offline") / RAW).read_bytes() == voxels.tobytes()
    assert len(web.requests) == requests


@pytest.mark.parametrize("name", CONTAINERS)
def test_warming_a_region(web, site, name):
    voxels = publish(site / name)
    url = f"{web.url}/{name}"
    run("warm", url, "--region", ":,:32,40:50")
    assert web.sent() < voxels.size / 4
    assert run("cat", url, "--offline", "--region", ":,:32,32:").stdout == voxels[32:, :32].tobytes()
    assert "bvpfs warm" in run("cat", url, "--offline", status=1).stderr


@pytest.mark.parametrize("encoding", ["raw", "lz4s"])
def test_warming_a_slice_of_one_giant_block(web, site, encoding):
    voxels = noise((80, 512, 512))
    Asset.of(voxels, 512, encoding=encoding).write(site / "a.saf")
    options = [f"{web.url}/a.saf", "--region", ":,:,70:71"]
    run("warm", *options)
    assert run("cat", *options, "--offline").stdout == voxels[70].tobytes()
    assert (web.sent() < voxels.size * 0.7) == (encoding == "raw")


def test_warm_takes_every_modality_unless_one_is_named(web, site):
    asset = Asset.of(noise((32, 32, 32)))
    asset.modality(asset.leaf(noise((32, 32, 32), seed=1)), "pet").write(site / "a")
    url = f"{web.url}/a"
    run("warm", url, "--modality", "ct")
    run("cat", url, "--offline", "--modality", "pet", status=1)
    run("warm", url)
    run("cat", url, "--offline", "--modality", "pet")
    assert "no level 3" in run("warm", url, "--level", "3", status=1).stderr


def test_warm_does_not_flatten_a_petabyte(web, site):
    asset = Asset()
    block, edge = asset.leaf(noise((32, 32, 32))), 32
    for _ in range(12):
        corners = [(x, y, z) for x in (0, edge) for y in (0, edge) for z in (0, edge)]
        edge *= 2
        block = asset.parent((edge,) * 3, [(corner, block) for corner in corners])
    asset.modality(block).write(site / "a.saf")
    run("warm", f"{web.url}/a.saf", "--region", "1:130001,3:120003,5:110005", timeout=20)


@pytest.mark.parametrize("name", ["a.saf", "a"])
def test_warm_fails_if_the_cache_is_too_small(web, site, name):
    publish(site / name)
    assert (
        "--disk-cache-size" in run("warm", f"{web.url}/{name}", "--disk-cache-size", "500K", status=1).stderr
    )


def test_options_that_need_a_cache(web, site):
    publish(site / "a.saf")
    run("warm", f"{web.url}/a.saf", "--disk-cache", "off", status=2)
    run("cat", f"{web.url}/a.saf", "--disk-cache", "off", "--offline", status=2)
    assert "nothing to fetch" in run("warm", site / "a.saf").stderr


def test_it_is_private_and_only_for_remote_sources(web, site, cache):
    publish(site / "a.saf")
    run("cat", site / "a.saf")
    run("cat", f"{web.url}/a.saf", "--disk-cache", "off")
    assert not cache.exists()
    run("cat", f"{web.url}/a.saf", umask=0)
    assert files_in(cache) and {path.stat().st_mode & 0o077 for path in [cache, *cache.rglob("*")]} == {0}


def test_a_new_signature_keeps_the_cache_but_another_query_does_not(web, site):
    voxels = publish(site / "a.saf")
    for query, downloads in [
        ("id=1&X-Amz-Signature=a", 1),
        ("id=1&X-Amz-Signature=b", 1),
        ("id=2&X-Amz-Signature=b", 2),
    ]:
        run("cat", f"{web.url}/a.saf?{query}")
        assert web.sent() // voxels.size == downloads


def test_it_keeps_to_its_limit_among_several_processes(web, site, tmp_path):
    folder = tmp_path / "documents"
    folder.mkdir()
    (folder / "thesis").write_text("mine")
    volumes = [publish(site / f"{seed}.saf", LARGE, seed) for seed in range(2)]
    command = [BVPFS, "cat", "--disk-cache", folder, "--disk-cache-size", "8M"]
    outputs = [(tmp_path / f"out{index}").open("w+b") for index in range(4)]
    readers = [
        subprocess.Popen([*command, f"{web.url}/{index % 2}.saf"], stdout=out)
        for index, out in enumerate(outputs)
    ]
    for index, reader in enumerate(readers):
        assert reader.wait(60) == 0
        outputs[index].seek(0)
        assert outputs[index].read() == volumes[index % 2].tobytes()
    assert 0 < disk_use(folder) <= (8 + len(readers)) << 20  # each may have a write under way
    run(*command[1:], f"{web.url}/0.saf")
    assert 4 << 20 < disk_use(folder) <= 8 << 20
    assert (folder / "thesis").read_text() == "mine"


def test_the_least_recently_used_goes_first(web, site):
    for name in "abc":
        publish(site / f"{name}.saf")
    for name in "abac":
        run("cat", f"{web.url}/{name}.saf", "--disk-cache-size", "2800K")
    for name, status in zip("abc", [0, 1, 0], strict=True):
        run("cat", f"{web.url}/{name}.saf", "--offline", status=status)


def test_starting_does_not_list_the_cache(web, site, cache):
    publish(site / "a.saf")
    publish(site / "b.saf")
    run("cat", f"{web.url}/a.saf")
    (folder,) = cache.iterdir()
    # Any listing would find the cache over its limit, and evict this.
    planted = folder / "planted.pages"
    planted.write_bytes(bytes(9 << 20))
    os.utime(planted, (0, 0))
    run("cat", f"{web.url}/b.saf", "--disk-cache-size", "8M")
    assert planted.exists()
    (folder / "total").unlink()
    run("cat", f"{web.url}/b.saf?again", "--disk-cache-size", "8M")
    assert not planted.exists()


@pytest.mark.parametrize("name", ["a.saf", "a"])
@pytest.mark.parametrize("damage", ["flip", "truncate", "zero", "swap"])
def test_damage_is_a_miss_and_is_mended(web, site, cache, name, damage):
    voxels = publish(site / name)
    run("cat", f"{web.url}/{name}")
    dice = random.Random(1)
    contents = {path: bytearray(path.read_bytes()) for path in files_in(cache)}
    for (path, data), other in zip(contents.items(), [*contents.values()][1:] + [b""], strict=True):
        if damage == "flip":
            data[dice.randrange(len(data))] ^= 1
        half = data[: len(data) // 2]
        path.write_bytes(
            {"flip": data, "truncate": half, "zero": half + bytes(len(half)), "swap": other}[damage]
        )
    assert run("cat", f"{web.url}/{name}").stdout == voxels.tobytes()
    run("warm", f"{web.url}/{name}")
    assert run("cat", f"{web.url}/{name}", "--offline").stdout == voxels.tobytes()


def test_it_may_be_emptied_under_a_mount(web, site, mount, cache):
    voxels = publish(site / "a.saf")
    run("warm", f"{web.url}/a.saf")
    mounted = mount(f"{web.url}/a.saf")
    for entry in cache.iterdir():
        shutil.rmtree(entry)
    assert (mounted / RAW).read_bytes() == voxels.tobytes()
    wait_until(lambda: files_in(cache))


def test_a_killed_process_leaves_a_usable_cache(start_web, site, cache):
    web = start_web(mbit=200)
    voxels = publish(site / "a.saf", LARGE)
    warm = subprocess.Popen([BVPFS, "warm", f"{web.url}/a.saf"])
    wait_until(lambda: cache.exists() and disk_use(cache) > 1 << 20)
    warm.kill()
    warm.wait()
    web.link.bytes_per_second = 0
    assert run("cat", f"{web.url}/a.saf").stdout == voxels.tobytes()


def test_writes_that_fail_part_way(web, site):
    voxels = publish(site / "a.saf")
    result = run(
        "cat",
        f"{web.url}/a.saf",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000)),
    )
    assert result.stdout == voxels.tobytes() and result.stderr.count("cannot write to the disk cache") == 1
    assert run("cat", f"{web.url}/a.saf").stdout == voxels.tobytes()


def test_a_disk_smaller_than_the_asset(web, site, tmp_path):
    on_small_disk = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs -o size=3m small "$0" && exec "$@"',
        tmp_path / "home",
    ]
    if subprocess.run([*on_small_disk, "true"], check=False, capture_output=True).returncode != 0:
        pytest.skip("no user namespaces")
    voxels = publish(site / "a.saf", LARGE)
    command = [*on_small_disk, BVPFS, "cat", f"{web.url}/a.saf", "--disk-cache", tmp_path / "home"]
    assert subprocess.run(command, check=True, capture_output=True).stdout == voxels.tobytes()


def test_cached_data_reads_during_an_outage(web, site, mount):
    voxels = publish(site / "a.saf")
    run("warm", f"{web.url}/a.saf")
    mounted = mount(f"{web.url}/a.saf")
    web.respond = lambda request: Response(503)
    assert (mounted / RAW).read_bytes() == voxels.tobytes()


def corrupt(web, part):
    """Makes the server flip a bit of `part` wherever it sends that, under headers that are right."""

    def change(_, response):
        if response.file:
            with response.file as file:
                body = os.pread(file.fileno(), response.length, response.offset)
            return Response(response.status, response.headers, body.replace(part, b"\1" + part[1:]))

    web.alter(change)


@pytest.mark.parametrize("name", ["a.bvp", "a/"])
@pytest.mark.parametrize("part", ["block", "manifest"])
def test_what_arrived_damaged_is_not_kept(web, site, name, part):
    voxels = noise((64, 128, 128))
    shape = ["--dims", "128x128x64", "--type", "uint8"]
    run("pack", "ct=-", *shape, "-o", f"{site}/{name}", input=voxels.tobytes())
    corrupt(web, voxels[40, 40, :16].tobytes() if part == "block" else b'"modalities"')
    assert run("cat", f"{web.url}/{name}", status=1).stderr.count(web.url) == 1
    web.recover()
    assert run("cat", f"{web.url}/{name}").stdout == voxels.tobytes()


@pytest.mark.parametrize("part", [b"PK\1\2", b"PK\3\4", None], ids=["index", "signature", "block"])
def test_a_zip_that_arrived_damaged_can_be_warmed_again(web, site, part):
    voxels = publish(site / "a.zip")
    corrupt(web, part or voxels[40, 40, :16].tobytes())
    run("warm", f"{web.url}/a.zip", status=1)
    web.recover()
    run("warm", f"{web.url}/a.zip")


def test_a_mount_recovers_from_a_block_that_arrived_damaged(web, site, mount):
    voxels = publish(site / "a.zip")
    corrupt(web, voxels[40, 40, :16].tobytes())
    mounted = mount(f"{web.url}/a.zip")
    with pytest.raises(OSError):
        (mounted / RAW).read_bytes()
    web.recover()

    def is_readable():
        with contextlib.suppress(OSError):
            return (mounted / RAW).read_bytes() == voxels.tobytes()

    wait_until(is_readable)
