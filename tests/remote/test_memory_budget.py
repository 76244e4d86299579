"""--cache-size holds, however many threads want memory at once."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.bvp import noise
from support.program import run
from support.reading import opened, read_or_errno
from support.servers import RAW, Web
from support.usage import MIB, is_sanitized, peak_memory, status_number

EDGE = 1024


@pytest.fixture(scope="module")
def gibibyte(tmp_path_factory):
    """In blocks of 16 MiB, which LZ4 about halves."""
    folder = tmp_path_factory.mktemp("gibibyte")
    slab = np.repeat(noise((16, EDGE, EDGE // 8)), 8, axis=2)
    with (folder / "a.raw").open("wb") as raw:
        for index in range(EDGE // 16):
            raw.write(slab + np.uint8(index))
    layout = ["--dims", f"{EDGE}x{EDGE}x{EDGE}", "--type", "uint8", "--block", "256x256x256", "--levels", 1]
    run("pack", f"ct={folder}/a.raw", *layout, "--fast", "-o", folder / "a.bvp")
    (folder / "a.raw").unlink()
    return folder, slab.tobytes()


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer's own memory hides that of the program")
@pytest.mark.parametrize("is_remote", [False, True])
def test_sixteen_random_readers_on_thirty_two_cores(gibibyte, mount, with_faults, is_remote):
    folder, slab = gibibyte

    def read_at_random(seed):
        dice = random.Random(seed)
        with opened(mounted / RAW, os.O_DIRECT) as file:
            for _ in range(6):
                offset = dice.randrange(EDGE**3 // 4096) * 4096
                index, start = divmod(offset, len(slab))
                expected = np.frombuffer(slab, np.uint8, 4096, start) + np.uint8(index)
                assert read_or_errno(file, offset, 4096) == expected.tobytes()

    with Web(folder) as web, ThreadPoolExecutor(16) as readers:
        source = f"{web.url}/a.bvp" if is_remote else folder / "a.bvp"
        mounted = mount(source, "--cache-size", "256M", "--disk-cache", "off", env=with_faults(CORES="32"))
        list(readers.map(read_at_random, range(16)))
    print(f"peak: {peak_memory(mounted.process.pid) // MIB} MiB")
    assert status_number(mounted.process.pid, "Threads") > 20
    assert peak_memory(mounted.process.pid) <= 320 * MIB
