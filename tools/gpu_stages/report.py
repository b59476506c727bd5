"""The table of verdicts and figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum


class Verdict(Enum):
    PASSED = "passed"
    FAILED = "FAILED"
    SKIPPED = "skipped"
    # These are for speed, and never fail the run.
    MET = "target met"
    MISSED = "target MISSED"
    MEASURED = "measured"

    @classmethod
    def on_target(cls, is_met: bool) -> "Verdict":
        return cls.MET if is_met else cls.MISSED


@dataclass(frozen=True)
class Row:
    stage: str
    check: str
    verdict: Verdict
    figures: str


def table(rows: Sequence[Row], is_rehearsal: bool) -> str:
    """A Markdown table. A pass in a rehearsal says nothing about a GPU, so it is shown as "rehearsed"."""

    def cells(row: Row) -> list[str]:
        is_hidden = is_rehearsal and row.verdict not in (Verdict.FAILED, Verdict.SKIPPED)
        figures = " ".join(row.figures.replace("|", "/").split())
        return [row.stage, row.check, "rehearsed" if is_hidden else row.verdict.value, figures]

    lines = [["Stage", "Check", "Verdict", "Figures"], ["---"] * 4, *map(cells, rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(3)] + [0]
    return "".join("| " + " | ".join(map(str.ljust, line, widths)) + " |\n" for line in lines)
