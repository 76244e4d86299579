"""Markdown tables, and the comparison that most of them show."""

import math
from collections.abc import Iterable, Sequence

from inputs import Volume
from settings import Settings
from subjects import Subject
from timing import Load, Race, Sample

Row = list[str]
ABSENT = "-"


def number(value: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}" if value > 0 else "0"


def mebibytes(count: float) -> str:
    return number(count / 2**20)


def milliseconds(seconds: float, rivals_seconds: Iterable[float] = ()) -> str:
    """With the speed as a multiple of the fastest rival's, in bold if it is a loss."""
    text = number(seconds * 1000)
    if (best := min(rivals_seconds, default=None)) is None:
        return text
    multiple = f"{best / seconds:.2f}×"
    return f"{text} ({multiple if best >= seconds else f'**{multiple}**'})"


def print_table(title: str, headings: Row, rows: Sequence[Row]) -> None:
    if rows:
        lines = [headings, ["---"] + ["---:"] * (len(headings) - 1), *rows]
        print(f"### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


class Comparison:
    """Every load on every subject that --columns lets through."""

    def __init__(
        self,
        settings: Settings,
        volume: Volume,
        subjects: Sequence[Subject],
        loads: Sequence[Load],
        repeats: int,
    ) -> None:
        wanted = [subject for subject in subjects if settings.columns.search(subject.name)]
        self.subjects = [each for subject in wanted for each in (subject.baseline, subject) if each]
        self.loads = loads
        pairs = [(subject, self._run_by(subject, load)) for load in loads for subject in self.subjects]
        self.samples = Race(settings, volume).run(pairs, repeats)

    @staticmethod
    def _run_by(subject: Subject, load: Load) -> Load:
        return load if subject.is_bvpfs else load.rivals_load or load

    def sample(self, subject: Subject, load: Load) -> Sample | None:
        return self.samples.get((subject, self._run_by(subject, load)))

    def cell(self, subject: Subject, load: Load) -> str:
        sample = self.sample(subject, load)
        rivals = [self.sample(rival, load) for rival in subject.rivals]
        return (
            milliseconds(sample.seconds, [rival.seconds for rival in rivals if rival]) if sample else ABSENT
        )

    def headings(self) -> Row:
        return ["", *(subject.name for subject in self.subjects)]

    def rows(self) -> list[Row]:
        loads = self.loads if self.samples else []
        return [[load.name, *(self.cell(subject, load) for subject in self.subjects)] for load in loads]


def chosen(settings: Settings, *loads: Load) -> list[Load]:
    return [load for load in loads if settings.rows.search(load.name)]
