"""The names in an asset stay text, on a terminal and in a spreadsheet."""

import json
import os
import re
import subprocess

from support.bvp import Asset, noise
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
        "bench": run("bench", source, "--json", "--pattern", "linear").stdout,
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
