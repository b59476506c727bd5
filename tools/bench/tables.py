"""Prints results as Markdown tables."""

import json
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

Runs = Mapping[str, Sequence[Mapping[str, Any]]]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*titles: object) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")


def cell(values: Sequence[float]) -> str:
    if not values:
        return ""
    middle = statistics.median(values)
    places = 0 if abs(middle) >= 100 else 1 if abs(middle) >= 10 else 2
    spread = f" ({min(values):,.{places}f} to {max(values):,.{places}f})" if min(values) < max(values) else ""
    return f"{middle:,.{places}f}{spread}"


def report(runs: Runs, labels: Mapping[str, str], settings: Mapping[str, Any], path: Path | None) -> None:
    """Prints each system's medians and ranges over its rounds, and then every run as JSON."""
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
