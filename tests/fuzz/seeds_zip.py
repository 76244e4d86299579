"""Seeds for the fuzzer of ZIP archives."""

import struct
import zipfile
from unittest import mock

import xxhash


def write(folder):
    for name, limit, top in [("plain", zipfile.ZIP64_LIMIT, ""), ("zip64", 1, "top/")]:
        with mock.patch.object(zipfile, "ZIP64_LIMIT", limit), zipfile.ZipFile(folder / name, "w") as archive:
            archive.comment = top.encode()
            archive.writestr(f"{top}manifest.json", "{}")
            archive.writestr("b/0", b"abc" * 40, zipfile.ZIP_DEFLATED)

    # One only, since nearly every change to its directory ends at the checksum.
    with zipfile.ZipFile(folder / "checked", "w") as archive:
        entry = zipfile.ZipInfo("manifest.json")
        entry.extra = struct.pack("<HHQ", 0x5642, 8, 0)
        archive.writestr(entry, "{}")
    data = bytearray((folder / "checked").read_bytes())
    struct.pack_into("<Q", data, -30, xxhash.xxh3_64_intdigest(data[archive.start_dir : -30]))
    (folder / "checked").write_bytes(data)
