"""Seeds for the fuzzer of SAF archives."""

import json
import struct


def write(folder):
    for name, top in [("plain", ""), ("nested", "./top/")]:
        entries = [
            {"path": f"{top}manifest.json", "size": 2, "mime": "a/b"},
            {"size": 3.0, "path": "b/0", "x": [{}]},
        ]
        index = json.dumps(entries).encode()
        (folder / name).write_bytes(
            b"\xabSAF 10\xbb\r\n\x1a\n" + struct.pack("<I", len(index)) + index + b"{}abc"
        )
