"""docs/reference/limits.md must give every limit of schema/limits.hpp, with its value."""

import math
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
UNITS = {
    **{"KiB": 2**10, "MiB": 2**20, "GiB": 2**30},
    **{"ms": 1e-3, "s": 1, "minutes": 60, "hour": 3600, "hours": 3600},
    **{"milliseconds": 1e-3, "seconds": 1},
}


def value_of(kind, expression):
    """Of a number, a product or a shift. A time is in seconds."""
    product, _, shift = re.sub(r"\w+_t|[{}'U=]", "", expression).partition("<<")
    number = math.prod(float(factor) for factor in product.split("*")) * 2 ** int(shift or 0)
    return number * UNITS.get(kind.removeprefix("std::chrono::"), 1)


def values_in(text):
    figures = re.findall(r"(\d+(?:,\d{3})*)(?: (\w+))?", text)
    return {int(digits.replace(",", "")) * UNITS.get(unit, 1) for digits, unit in figures}


def test_the_page_has_every_limit_and_no_other():
    declared = re.findall(r"constexpr (\S+) (\w+)(.*);", (ROOT / "schema/limits.hpp").read_text())
    limits = {name: value_of(kind, expression) for kind, name, expression in declared}
    rows = re.findall(
        r"^\|(.*)\| (`\w+`(?:, `\w+`)*) \|$", (ROOT / "docs/reference/limits.md").read_text(), re.MULTILINE
    )
    told = {name: values_in(row) for row, names in rows for name in re.findall(r"\w+", names)}

    assert len(limits) > 100
    assert set(told) == set(limits)
    assert {name: value for name, value in limits.items() if value not in told[name]} == {}
