"""Seeds for the fuzzer of traces."""


def write(folder):
    (folder / "written").write_text(
        'seconds,file,offset,size\n0.000100,"ct/a ""b"", c/volume.raw",4096,131072\n'
    )
    (folder / "saved").write_bytes(b"\xef\xbb\xbfReads\r\n\r\nSize;Offset\r\n10;0\r\n;\r\n")
