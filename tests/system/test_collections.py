"""Several sources, folders of assets, lists and config files. These need no root."""

import json
import os
import resource

import pytest
from support.bvp import Asset, noise
from support.program import need, run, wait_until
from support.sample import RAW, VOXELS, write_sample


def names(folder):
    return sorted(name for name in os.listdir(folder) if name != ".bvpfs")


def test_a_thousand_assets_under_256_descriptors(mount, tmp_path):
    (tmp_path / "assets").mkdir()
    for number in range(1000):
        kind = [".bvp", ".zip", ""][number % 3]
        Asset.of(noise((2, 4, 4), seed=number)).write(tmp_path / f"assets/scan{number:03}{kind}")
    mounted = mount(
        tmp_path / "assets", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    )

    assert names(mounted.path) == [f"scan{number:03}" for number in range(1000)]
    assert all(path.is_dir() for path in mounted.path.iterdir())
    assert mounted.stats()["requests"] == 0
    for number in range(1000):
        assert (mounted / f"scan{number:03}" / RAW).read_bytes() == noise((2, 4, 4), seed=number).tobytes()
    assert mounted.log() == ""


def test_assets_share_one_budget(mount, tmp_path):
    volumes = [noise((128, 256, 256), seed=seed) for seed in range(6)]
    sources = [tmp_path / f"{number}.bvp" for number in range(6)]
    for voxels, source in zip(volumes, sources, strict=True):
        Asset.of(voxels, edge=64).write(source)
    mounted = mount(*sources, "--cache-size", "24M")
    for number, voxels in enumerate(volumes):
        assert (mounted / str(number) / RAW).read_bytes() == voxels.tobytes()
        assert mounted.stats()["cache_bytes"] <= mounted.stats()["cache_limit"] == 24 << 20


def test_a_broken_asset_shows_its_error_and_harms_no_other(mount, tmp_path):
    assets = tmp_path / "assets"
    assets.mkdir()
    whole = write_sample(assets / "good.bvp").read_bytes()
    (assets / "cut.bvp").write_bytes(whole[:40])
    (assets / "dangling.bvp").symlink_to("absent")
    os.mkfifo(assets / "pipe.bvp")
    (assets / "unnamed").write_bytes(whole)
    (assets / "notes.txt").write_text("no asset")
    (assets / ".hidden.bvp").write_bytes(whole)
    mounted = mount(assets)

    assert names(mounted.path) == ["cut", "dangling", "good", "pipe", "unnamed"]
    for name in ["cut", "dangling", "pipe"]:
        assert names(mounted / name) == ["error.txt"]
        assert f"{name}.bvp" in (mounted / name / "error.txt").read_text()
    for name in ["good", "unnamed"]:
        assert (mounted / name / RAW).read_bytes() == VOXELS.tobytes()

    (assets / "cut.bvp").write_bytes(whole)
    wait_until((mounted / "cut" / RAW).exists)
    assert "error.txt" not in names(mounted / "cut")


def test_sources_with_one_name_stay_apart(mount, tmp_path):
    sources = [tmp_path / "head.bvp", tmp_path / "head.bvp.zip", tmp_path / "head"]
    for seed, source in enumerate(sources):
        Asset.of(noise((4, 4, 4), seed=seed)).write(source)
    mounted = mount(*sources[:2], sources[2] / "manifest.json")
    assert all(name.startswith("head") for name in names(mounted.path))
    found = [(mounted / name / RAW).read_bytes() for name in names(mounted.path)]
    assert found == [noise((4, 4, 4), seed=seed).tobytes() for seed in range(3)]


def test_an_indented_manifest_is_no_list(mount, tmp_path):
    manifest = write_sample(tmp_path / "head") / "manifest.json"
    manifest.write_text("\n" + json.dumps(json.loads(manifest.read_text()), indent=1))
    assert (mount(manifest) / RAW).read_bytes() == VOXELS.tobytes()


@pytest.fixture
def dry_run(tmp_path, monkeypatch):
    need(os.access("/dev/fuse", os.R_OK | os.W_OK), "no access to /dev/fuse")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "my mount").mkdir()
    write_sample(tmp_path / "my head #2.bvp")
    return lambda *arguments, **keywords: run("mount", "--dry-run", *arguments, **keywords)


@pytest.mark.parametrize(
    "text",
    [
        "http://localhost/a.bvp\nmy head #2.bvp\n",
        "\ufeffhttp://localhost/a.bvp\r\n\r\n  ~/my head #2.bvp  ",
        "http://localhost/a.bvp\rmy head #2.bvp\r",
        'Our scans;;\n;;\nURL;;\n"http://localhost/a.bvp";;\n"my head #2.bvp";;\n',
        "# scans\nhttp://localhost/a.bvp?token=1  # remote\n“my head #2.bvp”\n",
    ],
)
def test_lists_as_people_save_them(dry_run, tmp_path, text):
    (tmp_path / "list.txt").write_bytes(text.encode())
    listed = dry_run(tmp_path / "list.txt", tmp_path / "my mount").stdout.decode().splitlines()
    assert listed == ["http://localhost/a.bvp", f"{tmp_path}/my head #2.bvp"]


def test_a_table_lists_the_first_cell_of_each_row_that_names_an_asset(dry_run, tmp_path):
    rows = ["Date,Source,Remarks", '1/2/2020,"http://localhost/a,b.bvp",left/right', ",my head #2.bvp,"]
    (tmp_path / "list.csv").write_text("\n".join(rows))
    listed = dry_run(tmp_path / "list.csv", tmp_path / "my mount").stdout.decode().splitlines()
    assert listed == ["http://localhost/a,b.bvp", f"{tmp_path}/my head #2.bvp"]


def test_lists_with_mistakes(dry_run, tmp_path):
    arguments = tmp_path / "list.txt", tmp_path / "my mount"
    arguments[0].write_text("htps://localhost/a\nhttp://localhost/b\n")
    assert dry_run(*arguments).stdout.startswith(b"htps:")  # so it gets a folder with an error.txt
    arguments[0].write_text("http://localhost/a\nand one more\n")
    assert "line 2 is not a URL" in dry_run(*arguments, status=1).stderr
    arguments[0].write_text("http://localhost/a\n", encoding="utf-16")
    assert "save it as UTF-8" in dry_run(*arguments, status=1).stderr


@pytest.mark.parametrize(
    "text",
    [
        "source = my head #2.bvp\nmountpoint = my mount\ncache-size = 64M\numask = 027\n",
        "\ufeffSOURCE=\"~/my head #2.bvp\"\r\nMOUNTPOINT='~/my mount/'\r\n\r\n"
        'OPTIONS="cache_size=64M, umask=027"',
        "[mount]\n; ours\n Source:\u00a0“my head #2.bvp”\nmountpoint\tmy mount\n"
        "--cache-size 64 MiB # enough\numask=027\noffline = yes\noffline = No\ndisk-cache = off\n",
    ],
)
def test_config_files_as_people_save_them(dry_run, tmp_path, text):
    (tmp_path / "head.conf").write_bytes(text.encode())
    mountpoint = tmp_path / "my mount"
    run("mount", "--umask=077", "--config", tmp_path / "head.conf")
    try:
        assert (mountpoint / RAW).read_bytes() == VOXELS.tobytes()
        assert (mountpoint / RAW).stat().st_mode & 0o777 == 0o440
        assert json.loads((mountpoint / ".bvpfs/stats.json").read_text())["cache_limit"] == 64 << 20
    finally:
        run("unmount", mountpoint)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("sorce = a.bvp\n", "line 1: there is no mount option 'sorce' (did you mean 'source'?)"),
        ("\nuser = daemon\n", "line 2: there is no mount option 'user'"),
        ("allow-other = perhaps\n", "yes or no"),
        ("cache-size =\n", "needs a value"),
        ("config = head.conf\n", "cannot name another"),
        ("mountpoint = a\n", "add a line 'source ="),
        ("source = a\nmountpoint = b\nmountpoint = c\n", "exactly one line 'mountpoint"),
        ("s\0o\0", "save it as UTF-8"),
    ],
)
def test_config_files_with_mistakes(tmp_path, text, advice):
    (tmp_path / "head.conf").write_text(text)
    message = run("mount", "--config", tmp_path / "head.conf", status=2).stderr
    assert advice in message and "head.conf" in message
