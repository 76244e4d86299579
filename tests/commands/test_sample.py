"""The sample that tools/quickstart mounts."""

import subprocess

from support.program import BVPFS, ROOT


def test_teem_opens_the_sample(tmp_path, mount):
    subprocess.run([ROOT / "tools/make-sample", BVPFS, tmp_path / "sample.bvp"], check=True)
    mounted = mount(tmp_path / "sample.bvp")
    assert "middle" in (mounted / "shells/labels.tsv").read_text()
    for volume, extremes in [("ct/level0", ["-999", "999"]), ("shells/level2", ["0", "3"])]:
        words = subprocess.check_output(
            ["teem-unu", "minmax", mounted / volume / "volume.nhdr"], text=True
        ).split()
        assert words[1::2] == extremes
