"""store_fixtures.py FOLDER writes the same files in every container, for tests/unit/store_test.cpp."""

import json
import random
import struct
import sys
import zipfile
from pathlib import Path

# Around a page, a request and a segment of the disk cache.
SIZES = [0, 1, 4095, 4096, 4097, 2_500_000, 1 << 20]


def write(folder):
    dice = random.Random(1)
    sizes = SIZES + [dice.randrange(2_000, 60_000) for _ in range(57)]
    files = {
        f"blocks/{index}": dice.randbytes(size - size // 2) + bytes(size // 2)
        for index, size in enumerate(sizes)
    }
    files |= {"blocks/a b%.raw": b"awkward", "manifest.json": b'{"blocks": []}'}

    (folder / "folder/blocks").mkdir(parents=True)
    for name, data in files.items():
        (folder / "folder" / name).write_bytes(data)
    index = json.dumps([{"path": name, "size": len(data)} for name, data in files.items()]).encode()
    head = b"\xabSAF 10\xbb\r\n\x1a\n" + struct.pack("<I", len(index))
    (folder / "saf").write_bytes(head + index + b"".join(files.values()))
    for name, method in [("stored", zipfile.ZIP_STORED), ("deflated", zipfile.ZIP_DEFLATED)]:
        with zipfile.ZipFile(folder / name, "w", method) as archive:
            for number, (path, data) in enumerate(files.items()):
                with archive.open(f"top/{path}", "w", force_zip64=number % 2 == 1) as member:
                    member.write(data)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
