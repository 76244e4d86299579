"""What the user asked for, and the commands that follow from it."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Word = str | int | Path


class BenchmarkError(Exception):
    pass


def words(*command: Word) -> list[str]:
    return [str(word) for word in command]


def output_of(*command: Word, stdin: bytes = b"") -> bytes:
    result = subprocess.run(words(*command), input=stdin, capture_output=True, check=False)
    if result.returncode != 0:
        raise BenchmarkError(
            f"{command[0]} failed: {(result.stderr or result.stdout).decode(errors='replace').strip()}"
        )
    return result.stdout


@dataclass(frozen=True)
class Settings:
    bvpfs: Path
    baseline: Path | None
    work: Path
    volumes: str
    size: int  # the edge of the main mosaic; all other inputs scale with it
    repeats: int
    orientations: int
    rows: re.Pattern[str]
    columns: re.Pattern[str]
    pack_options: list[str]
    mount_options: list[str]
    prepare: bool  # make the inputs and time nothing

    def bench(self, *arguments: Word) -> list[dict[str, Any]]:
        results: list[dict[str, Any]] = json.loads(output_of(self.bvpfs, "bench", "--json", *arguments))[
            "results"
        ]
        return results
