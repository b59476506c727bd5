"""Prints what each contender measured over several rounds."""

import json
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

Runs = Mapping[str, Sequence[Mapping[str, Any]]]


def cell(values: Sequence[float]) -> str:
    if not values:
        return ""
    middle = statistics.median(values)
    places = 0 if abs(middle) >= 100 else 1 if abs(middle) >= 10 else 2
    spread = f" ({min(values):,.{places}f} to {max(values):,.{places}f})" if min(values) < max(values) else ""
    return f"{middle:,.{places}f}{spread}"


def report(runs: Runs, labels: Mapping[str, str], settings: Mapping[str, Any], path: Path | None) -> None:
    """A table of medians and ranges, and then all the runs as JSON."""
    rows = [["", *runs]]
    for key, label in labels.items():
        cells = [cell([run[key] for run in rounds if key in run]) for rounds in runs.values()]
        if any(cells):
            rows.append([label, *cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    for row in rows:
        print("|", " | ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)), "|")
    whole = json.dumps({"settings": settings, "runs": runs}, default=str)
    if path:
        path.write_text(whole + "\n")
    else:
        print(f"\n{whole}")
