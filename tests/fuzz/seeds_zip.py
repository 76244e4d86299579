"""Seeds for the fuzzer of ZIP archives."""

import zipfile
from unittest import mock


def write(folder):
    for name, limit, top in [("plain", zipfile.ZIP64_LIMIT, ""), ("zip64", 1, "top/")]:
        with mock.patch.object(zipfile, "ZIP64_LIMIT", limit), zipfile.ZipFile(folder / name, "w") as archive:
            archive.comment = top.encode()
            archive.writestr(f"{top}manifest.json", "{}")
            archive.writestr("b/0", b"abc" * 40, zipfile.ZIP_DEFLATED)
