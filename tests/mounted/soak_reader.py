"""One reader of the soak: soak_reader.py SEED PAUSE TALLY STOP VOLUME REFERENCE [VOLUME REFERENCE]...

Until the file STOP exists, it reads the volumes in random ways, and adds a line to TALLY after each turn.
Any error or wrong byte ends it.
"""

import mmap
import os
import random
import signal
import sys
import time

PAGE = 4096


def ranges(dice, size):
    """Returns the name of a pattern, and its reads as (offset, length)."""
    start = dice.randrange(size)
    length = dice.choice([1, 700, PAGE, 1 << 16, 1 << 18])
    count = dice.randrange(1, 12)
    name, stride = dice.choice(
        [("scan", length), ("backward", -length), ("strided", length + (1 << 16)), ("random", None)]
    )
    offsets = [dice.randrange(size) if stride is None else start + n * stride for n in range(count)]
    return name, [(offset, length) for offset in offsets if offset >= 0]


def buffered(file, reads):
    for offset, length in reads:
        yield offset, length, os.pread(file, length, offset)


def direct(file, reads):
    for offset, length in reads:
        start, whole = offset // PAGE * PAGE, -(-length // PAGE) * PAGE
        with mmap.mmap(-1, whole) as aligned:
            yield start, whole, aligned[: os.preadv(file, [aligned], start)]


def mapped(file, reads):
    with mmap.mmap(file, 0, prot=mmap.PROT_READ) as view:
        for offset, length in reads:
            yield offset, length, view[offset : offset + length]


def take_turn(dice, volume, reference):
    method = dice.choice([buffered, direct, mapped])
    pattern, reads = ranges(dice, os.path.getsize(reference))
    file = os.open(volume, os.O_RDONLY | (os.O_DIRECT if method is direct else 0))
    checked = 0
    with open(reference, "rb") as right:
        for offset, length, found in method(file, reads):
            if found != os.pread(right.fileno(), length, offset):
                sys.exit(f"{volume}: {method.__name__} read of {length} at {offset} is wrong")
            checked += len(found)
    os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)  # so that later reads reach the server
    os.close(file)
    return f"{method.__name__} {pattern} {checked}"


def main(seed, pause, tally, stop, *paths):
    dice = random.Random(seed)
    if int(seed) % 2:
        # A signal that is handled, as a profiler's is, interrupts reads that the program then goes on with.
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    with open(tally, "a", buffering=1) as lines:
        while not os.path.exists(stop):
            which = 2 * dice.randrange(len(paths) // 2)
            lines.write(take_turn(dice, *paths[which : which + 2]) + "\n")
            time.sleep(dice.uniform(0, 2 * float(pause)))
    signal.setitimer(signal.ITIMER_REAL, 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
