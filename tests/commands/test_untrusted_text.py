"""The names in an asset stay text, on a terminal and in a spreadsheet."""

import csv
import json
import os
import random
import re
import subprocess

from support.bvp import Asset, noise
from support.packed import Packed
from support.program import BVPFS, run

CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
NAME = "a\x9b2J\x7f\x1bÛ€😀"  # the last three have bytes from 0x80 to 0x9F inside them


def test_no_control_character_is_printed_or_put_in_a_name(tmp_path, mount):
    asset = Asset.of(noise((8, 8, 8)), name=NAME)
    asset.manifest["asset"]["author"] = NAME
    asset.manifest["modalities"][0] |= {"description": NAME, "BVPFS_labels": [{"value": 1, "name": NAME}]}
    source = asset.write(tmp_path / "a\x9b.bvp")
    mounted = mount(source)
    folder = mounted / "a 2J  Û€😀"
    assert folder.name in os.listdir(mounted.path)
    run("pack", source, "-o", f"{tmp_path}/packed/")

    shown = {
        "info": run("info", source).stdout,
        "info --json": run("info", source, "--json").stdout,
        "verify": run("verify", source).stdout,
        "bench": run("bench", source, "--json", "--pattern", "scan").stdout,
        "an error": run("cat", source, "--modality", "absent", status=1).stderr.encode(),
        "volume.json": (folder / "level0/volume.json").read_bytes(),
        "volume.nhdr": (folder / "level0/volume.nhdr").read_bytes(),
        "manifest.json": (tmp_path / "packed/manifest.json").read_bytes(),
    }
    assert [place for place, text in shown.items() if CONTROL.search(text.decode())] == []
    assert json.loads(shown["info --json"])["asset"]["author"] == NAME
    assert json.loads(shown["volume.json"])["description"] == NAME
    assert json.loads(shown["bench"])["results"][0]["target"] == str(source)


def test_a_stray_c1_byte_is_not_printed(tmp_path):
    name = b"lone\x9b overlong\xe0\x82\x9b cut\xe2\x9b latin\xe9"
    result = subprocess.run([BVPFS, "info", name], cwd=tmp_path, capture_output=True, check=False)
    assert b"lone  overlong\xe0   cut\xe2  latin\xe9" in result.stderr


def with_labels(path, names):
    asset = Asset.of(noise((4, 4, 4)))
    labels = [{"value": value, "name": name} for value, name in enumerate(names)]
    asset.manifest["modalities"][0]["BVPFS_labels"] = labels
    return asset.write(path)


def packed_names(output, *arguments):
    run("pack", *arguments, "-o", output)
    return [label["name"] for label in Packed(output).modalities[0]["BVPFS_labels"]]


def test_labels_tsv_has_no_formula_and_reads_back_exactly(tmp_path, mount):
    pieces = [*"=+-@,;'''\"\\  \t\n\r\0\x1b\x7f\x85\x9b\xa0\ufeff#|1aéÛ", "\\u00", "3d", "\\u0020", "name"]
    rng = random.Random(0)
    names = ["".join(rng.choices(pieces, k=rng.randrange(7))) for _ in range(20_000)]
    source = with_labels(tmp_path / "a.bvp", names)
    folder = mount(source) / "ct"

    text = (folder / "labels.tsv").read_bytes().decode()
    assert not CONTROL.search(text)
    assert re.findall(r'[\t,;][ "]*[=+\-@].*', text) == []
    assert [len(row) for row in csv.reader(text.split("\n")[1:-1], delimiter="\t")] == [3] * len(names)
    plain = with_labels(tmp_path / "plain.bvp", [])
    assert packed_names(tmp_path / "b.bvp", plain, "--labels", f"ct={folder}/labels.tsv") == names
    assert packed_names(tmp_path / "c.bvp", folder / "level0/volume.nii") == names


def test_ordinary_names_are_their_own_cells(tmp_path, mount):
    names = [
        "'t Hart",
        "'s-Hertogenbosch",
        "Left - Right",
        "CD4+, dim",
        "C:\\users\\a",
        'the "hand knob"',
        "'",
    ]
    source = with_labels(tmp_path / "a.bvp", names)
    table = mount(source) / "ct/labels.tsv"
    assert [line.split("\t")[1] for line in table.read_text().splitlines()[1:]] == names
    assert packed_names(tmp_path / "b.bvp", source, "--labels", f"ct={table}") == names


def test_a_label_table_too_long_to_import_is_not_cut_short(tmp_path, mount):
    source = with_labels(tmp_path / "a.bvp", ["x" * (17 << 20)])
    view = mount(source) / "ct/level0/volume.nii"
    assert "over the limit" in run("pack", view, "-o", tmp_path / "b.bvp", status=1).stderr
