"""Seeds for the fuzzer of SAF archives."""

import json
import struct

from support.packed import with_checksum


def write(folder):
    for name, top in [("plain", ""), ("nested", "./top/"), ("checked", "")]:
        entries = [
            {"path": f"{top}manifest.json", "size": 2, "mime": "a/b"},
            {"size": 3.0, "path": "b/0", "x": [{}]},
        ]
        index = json.dumps(entries).encode()
        if name == "checked":  # one only, since nearly every change to it ends at the checksum
            index = with_checksum(index, b"BVPFS_indexChecksum")
        (folder / name).write_bytes(
            b"\xabSAF 10\xbb\r\n\x1a\n" + struct.pack("<I", len(index)) + index + b"{}abc"
        )
