"""Folders, SAF and ZIP as real tools write them, and as they go wrong."""

import errno
import io
import json
import os
import resource
import struct
import warnings
import zipfile

import pytest
from support.bvp import SAF_SIGNATURE, Asset, noise
from support.program import run

VOXELS = noise((16, 16, 32))
FILES = Asset.of(VOXELS, encoding="raw").files()


class Unseekable(io.BytesIO):
    """Makes zipfile write data descriptors."""

    def seek(self, *_):
        raise OSError


def zipped(files=None, method=zipfile.ZIP_STORED, comment=b"", output=io.BytesIO):
    file = output()
    with warnings.catch_warnings(), zipfile.ZipFile(file, "w", method) as archive:
        warnings.simplefilter("ignore")  # of duplicate names
        archive.comment = comment
        for name, data in files or FILES.items():
            archive.writestr(name, data)
    return bytearray(file.getvalue())


def saf(index=None, files=FILES):
    index = index or json.dumps([{"path": name, "size": len(data)} for name, data in files.items()])
    return SAF_SIGNATURE + struct.pack("<I", len(index.encode())) + index.encode() + b"".join(files.values())


def renamed(pattern):
    return [(pattern.format(name), data) for name, data in FILES.items()]


def patched(data, signature, offset, value):
    start = data.index(signature) + offset
    data[start : start + len(value)] = value
    return data


def with_zip64(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    return zipped()


GOOD = {
    "manifest last": lambda _: saf(files=dict(reversed(FILES.items()))),
    "saf index with extras": lambda _: saf(
        "\ufeff"
        + json.dumps(
            [
                {"mime": None, "size": float(len(data)), "more": {"path": [1]}, "path": f"./{name}"}
                for name, data in FILES.items()
            ],
            indent=1,
        )
    ),
    "data descriptors": lambda _: zipped(method=zipfile.ZIP_DEFLATED, output=Unseekable),
    "comment": lambda _: zipped(comment=b"PK\5\6" + b"x" * 60_000),
    "padding": lambda _: zipped() + bytes(1000),
    "zip64": with_zip64,
    "top folder": lambda _: zipped(
        [("scan/", b""), ("__MACOSX/scan/manifest.json", b"?"), *renamed("scan/{}")]
    ),
    "backslashes": lambda _: zipped([(name.replace("/", "\\"), data) for name, data in renamed("scan/{}")]),
    "disk numbers and a cut count": lambda _: patched(zipped(), b"PK\5\6", 4, struct.pack("<4H", 1, 1, 0, 0)),
    "a member twice alike": lambda _: zipped([*FILES.items(), ("blocks/0", FILES["blocks/0"])]),
}

BAD = [
    ("bvpfs pack", lambda: b""),
    ("bvpfs pack", lambda: VOXELS.tobytes()),
    ("no manifest.json", lambda: zipped([("notes.txt", b"")])),
    ("several assets", lambda: zipped(renamed("a/{}") + renamed("b/{}"))),
    ("truncated", lambda: saf()[:14]),
    ("truncated", lambda: saf()[:40]),
    ("before the end of 'blocks/1'", lambda: saf()[:-1]),
    ("truncated", lambda: zipped()[:-1]),
    ("not valid JSON", lambda: saf("[{")),
    ("entry 0 ", lambda: saf('{"path": "a", "size": 1}')),
    ("entry 1 ", lambda: saf('[{"path": "a", "size": 1}, {"path": "b", "size": -1}]')),
    ("entry 0 ", lambda: saf("[" * 100_000)),
    ("truncated", lambda: saf('[{"path": "a", "size": 18446744073709551615}]')),
    ("'blocks/1' is missing", lambda: zipped(list(FILES.items())[:-1])),
    ("more than one 'blocks/0'", lambda: zipped([*FILES.items(), ("blocks/0", bytes(4096))])),
    ("neither stored nor deflated", lambda: zipped(method=zipfile.ZIP_BZIP2)),
    ("encrypted", lambda: patched(zipped(), b"PK\1\2", 8, b"\1")),
    ("runs into", lambda: patched(zipped(), b"PK\1\2", 42, b"\xff")),
    ("runs into", lambda: patched(zipped(), b"PK\3\4", 28, b"\1")),
    ("outside the file", lambda: patched(zipped(), b"PK\5\6", 19, b"\1")),
    ("CRC", lambda: patched(zipped(), FILES["blocks/1"], 0, b"damage")),
]


@pytest.mark.parametrize("quirk", GOOD)
def test_an_archive_with_a_quirk(tmp_path, monkeypatch, quirk):
    (tmp_path / "a.bvp").write_bytes(GOOD[quirk](monkeypatch))
    assert run("cat", tmp_path / "a.bvp").stdout == VOXELS.tobytes()


@pytest.mark.parametrize("words, make", BAD)
def test_a_bad_archive_fails_in_one_line(tmp_path, words, make):
    (tmp_path / "a.bvp").write_bytes(make())
    (line,) = run("cat", tmp_path / "a.bvp", status=1).stderr.splitlines()
    assert "a.bvp" in line and words in line


def test_an_archive_past_4_gib(tmp_path):
    index = [{"path": "filler", "size": 5 << 30}] + [
        {"path": name, "size": len(data)} for name, data in FILES.items()
    ]
    with (tmp_path / "a.saf").open("wb") as file:
        file.write(saf(json.dumps(index), {}))
        file.seek(5 << 30, os.SEEK_CUR)
        file.write(b"".join(FILES.values()))
    assert run("cat", tmp_path / "a.saf").stdout == VOXELS.tobytes()


def folder_with_block_at(url, tmp_path):
    """The block's bytes are in asset-2/block, whose name starts like that of the asset."""
    asset = Asset.of(VOXELS, encoding="raw")
    (tmp_path / "asset-2").mkdir()
    (tmp_path / "asset-2/block").write_bytes(asset.members.pop("blocks/1"))
    asset.blocks[1]["data"] = url.format(tmp_path)
    return asset.write(tmp_path / "asset")


@pytest.mark.parametrize(
    "url",
    [
        "../asset-2/block",
        "%2e%2e%2fasset-2/block",
        "{}/asset-2/block",
        "file://{}/asset-2/block",
        "link",
        "linked/block",
    ],
)
def test_data_outside_the_folder_needs_trust(tmp_path, url):
    folder = folder_with_block_at(url, tmp_path)
    (folder / "link").symlink_to("../asset-2/block")
    (folder / "linked").symlink_to("../asset-2")
    for options in ([], ["--trust", folder]):
        assert f"--trust {tmp_path}/asset-2" in run("info", folder, *options, status=1).stderr
    assert run("cat", folder, "--trust", "asset-2", cwd=tmp_path).stdout == VOXELS.tobytes()


def test_links_inside_the_folder_and_to_it_need_none(tmp_path):
    folder = folder_with_block_at("link", tmp_path)
    (tmp_path / "asset-2/block").rename(folder / "block")
    (folder / "link").symlink_to("block")
    (tmp_path / "shortcut").symlink_to(folder)
    assert run("cat", "shortcut/manifest.json", cwd=tmp_path).stdout == VOXELS.tobytes()
    assert run("cat", "manifest.json", cwd=folder).stdout == VOXELS.tobytes()


def test_a_fifo_is_refused_without_waiting(tmp_path):
    folder = folder_with_block_at("fifo", tmp_path)
    os.mkfifo(folder / "fifo")
    for source in (folder, folder / "fifo"):
        assert "not a regular file" in run("info", source, status=1, timeout=10).stderr


@pytest.mark.parametrize("swap", ["link", "linked folder", "fifo"])
def test_a_block_swapped_after_mounting_is_not_read(tmp_path, mount, swap):
    folder = Asset.of(VOXELS).write(tmp_path / "asset")
    other = Asset.of(noise(VOXELS.shape, seed=1)).write(tmp_path / "other")
    mounted = mount(folder)
    victim = "blocks" if swap == "linked folder" else "blocks/0"
    (folder / victim).rename(tmp_path / "aside")
    os.mkfifo(folder / victim) if swap == "fifo" else (folder / victim).symlink_to(other / victim)
    with pytest.raises(OSError) as raised:
        (mounted / "ct/level0/volume.raw").read_bytes()
    assert raised.value.errno == errno.ESTALE


def test_more_archives_than_descriptors(tmp_path, mount):
    (tmp_path / "many").mkdir()
    for seed in range(150):
        Asset.of(noise((4, 4, 4), seed=seed)).write(tmp_path / f"many/{seed}.saf")
    mounted = mount(
        tmp_path / "many", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
    )
    volumes = [mounted / f"{seed}/ct/level0/volume.raw" for seed in range(150)]
    assert all(volume.exists() for volume in volumes)
    # Its descriptor has been closed by now, and its name leads to another file.
    Asset.of(noise((4, 4, 4))).write(tmp_path / "new.saf").rename(tmp_path / "many/1.saf")
    with pytest.raises(OSError):
        volumes[1].read_bytes()
    for seed in range(2, 150):
        assert volumes[seed].read_bytes() == noise((4, 4, 4), seed=seed).tobytes()
