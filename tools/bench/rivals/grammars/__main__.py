"""Compares Reprise's grammar engine with XGrammar, on JSONSchemaBench's schemas and on hostile ones.

python -m tools.bench.rivals.grammars MASKBENCH_DATA TOKENIZER
"""

import argparse
import json
import re
import signal
import statistics
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tools.bench.processes import BUILD, ROOT, build
from tools.bench.tables import print_head, print_row

from .cases import Case, hostile, sampled

FOLDER = "tools/bench/rivals/grammars"
SYSTEMS = {
    "reprise": ["reprise_masks"],
    "xgrammar": ["xgrammar_masks"],
    "xgrammar-dynamic": ["xgrammar_masks", "dynamic"],
    "xgrammar-open-dynamic": ["xgrammar_masks", "open", "dynamic"],
    "xgrammar-open": ["xgrammar_masks", "open"],
}
# The last takes longer than all the others together.
DEFAULT_SYSTEMS = list(SYSTEMS)[:-1]


@dataclass
class Outcome:
    """What one system made of one case. The lists have an entry for each instance that it finished."""

    case: Case
    failure: str = ""
    compile_us: float | None = None
    violations: list[str] = field(default_factory=list)
    validation_us: list[float] = field(default_factory=list)
    allowed: list[bool] = field(default_factory=list)
    mask_us: list[float] = field(default_factory=list)
    was_killed: bool = False
    peak_kib: int = 0


Results = Mapping[str, Sequence[Outcome]]


def read_outcome(case: Case, lines: Iterator[str], arguments: argparse.Namespace) -> Outcome:
    outcome = Outcome(case)
    for line in map(json.loads, lines):
        if "violation" in line:
            outcome.violations.append(line["violation"])
            outcome.validation_us.append(line["validation_us"])
        elif "compile_us" in line:
            outcome.compile_us = line["compile_us"]
        elif "allowed" in line:
            outcome.allowed.append(line["allowed"])
            outcome.mask_us += line["mask_us"]
        elif "error" in line:
            outcome.was_killed = "bad_alloc" in line["error"]
            outcome.failure = f"Over {arguments.memory_mib} MiB" if outcome.was_killed else line["error"]
        else:
            if line["signal"]:
                outcome.was_killed = True
                is_late = line["signal"] == signal.SIGXCPU
                outcome.failure = f"Over {arguments.cpu_seconds} s" if is_late else "Crashes"
            outcome.peak_kib = line["peak_kib"]
            return outcome
    raise RuntimeError(f"the program stopped at {case.name}")


def run(system: str, cases: Sequence[Case], arguments: argparse.Namespace) -> list[Outcome]:
    program, *options = SYSTEMS[system]
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(case.line() for case in cases)
        file.flush()
        caps = [str(arguments.cpu_seconds), str(arguments.memory_mib)]
        command = [BUILD / FOLDER / program, arguments.tokenizer, file.name, *caps, *options]
        # XGrammar warns of each keyword that it ignores.
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise SystemExit(f"{program} failed: {done.stderr[-500:]}")
    lines = iter(done.stdout.split("\n"))
    return [read_outcome(case, lines, arguments) for case in cases]


def share(flags: Sequence[bool]) -> str:
    return f"{sum(flags) / len(flags):.1%} ({sum(flags):,} of {len(flags):,})" if flags else ""


def duration(us: float) -> str:
    value, unit = (us, "µs") if us < 1e3 else (us / 1e3, "ms") if us < 1e6 else (us / 1e6, "s")
    return f"{value:.{1 if value < 10 else 0}f} {unit}"


def let_through(outcomes: Sequence[Outcome], valid: bool, by_masks: bool, by_validator: bool) -> str:
    """Of the valid or of the invalid instances. With masks, only those of the accepted schemas count."""
    return share(
        [
            (not by_masks or outcome.allowed[index]) and not (by_validator and outcome.violations[index])
            for outcome in outcomes
            for index in range(len(outcome.allowed if by_masks else outcome.violations))
            if outcome.case.are_valid[index] == valid and not (by_masks and outcome.failure)
        ]
    )


def print_times(title: str, samples: Sequence[Sequence[float]]) -> None:
    figures: dict[str, Callable[[Sequence[float]], float]] = {
        "median": statistics.median,
        "mean": statistics.fmean,
        "p99": lambda values: sorted(values)[int(0.99 * len(values))],
        "max": max,
    }
    for name, figure in figures.items():
        print_row(f"{title}, {name}", *(duration(figure(values)) if values else "" for values in samples))


def print_comparison(results: Results) -> None:
    columns = list(results.values())
    print_head("", *results)
    print_row("Schemas accepted", *(share([not each.failure for each in column]) for column in columns))
    print_row(
        "Schemas that crash or pass a cap", *(sum(each.was_killed for each in column) for column in columns)
    )
    for valid, kind in [(True, "Valid"), (False, "Invalid")]:
        masked = [let_through(column, valid, by_masks=True, by_validator=False) for column in columns]
        print_row(f"{kind} instances that the masks allow", *masked)
        for title, by_masks in [("the masks and the validator allow", True), ("the validator allows", False)]:
            ours = let_through(results.get("reprise", []), valid, by_masks, by_validator=True)
            print_row(
                f"{kind} instances that {title}", *(ours if system == "reprise" else "" for system in results)
            )

    common = [row for row in zip(*columns, strict=True) if not any(each.failure for each in row)]
    timed = list(zip(*common, strict=True))
    print_times("Compile time", [[each.compile_us or 0 for each in column] for column in timed])
    print_times("Time for a mask", [[us for each in column for us in each.mask_us] for column in timed])
    validations = [us for each in results.get("reprise", []) for us in each.validation_us]
    print_times("Time to validate", [validations if system == "reprise" else [] for system in results])
    print(f"\nCompile and mask times are for the {len(common):,} schemas that every system accepts.\n")


def describe(outcome: Outcome) -> str:
    if outcome.failure:
        return outcome.failure if outcome.was_killed else "Refused"
    times = f"{duration(outcome.compile_us or 0)}, {duration(max(outcome.mask_us))}"
    is_whole = outcome.allowed[0] and not outcome.violations[0]
    return f"{times}, {outcome.peak_kib >> 10} MiB{'' if is_whole else '; the instance fails'}"


def print_hostile(results: Results) -> None:
    print_head("Compile time, slowest mask, peak memory", *results)
    for row in zip(*results.values(), strict=True):
        print_row(row[0].case.name, *map(describe, row))
    print()


def faults_of(outcome: Outcome) -> Iterator[str]:
    if outcome.failure:
        # Without the place in the schema, so that like refusals are counted together.
        yield "not accepted: " + re.sub(r"^\S*\.", "", outcome.failure.strip('"'))[:120]
    for index, allowed in enumerate(outcome.allowed):
        is_valid, violation = outcome.case.are_valid[index], outcome.violations[index]
        if is_valid and not allowed:
            yield "the masks forbid a valid instance"
        elif is_valid and violation:
            yield f"the validator fails a valid instance: {violation}"
        elif not is_valid and allowed and not violation:
            yield "an invalid instance passes"


def print_reasons(system: str, outcomes: Sequence[Outcome]) -> None:
    names = defaultdict(list)
    for outcome in outcomes:
        for fault in dict.fromkeys(faults_of(outcome)):
            names[fault].append(outcome.case.name)
    for fault, cases in sorted(names.items(), key=lambda entry: -len(entry[1])):
        print(f"{system}, {len(cases)} schemas: {fault} ({', '.join(cases[:8])})")
    slowest = sorted(outcomes, key=lambda each: -max(each.mask_us, default=0))[:8]
    print(f"{system}, slowest masks:", ", ".join(each.case.name for each in slowest), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder maskbench/data of JSONSchemaBench")
    parser.add_argument("tokenizer", type=Path, help="a folder with a tokenizer.json")
    parser.add_argument("--schemas", type=int, default=300, help="how many to sample")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=DEFAULT_SYSTEMS)
    parser.add_argument("--cpu-seconds", type=int, default=5, help="for one schema and its instances")
    parser.add_argument("--memory-mib", type=int, default=4096, help="likewise")
    parser.add_argument("--reasons", action="store_true", help="list what went wrong, and with which schemas")
    parser.add_argument("--no-build", action="store_true", help="run the programs as they are")
    arguments = parser.parse_args()

    programs = {SYSTEMS[system][0] for system in arguments.systems}
    if not arguments.no_build:
        if "xgrammar_masks" in programs:
            subprocess.run([ROOT / "tools/setup", "xgrammar"], check=True)
            # Meson looks for the rival only when it configures.
            (ROOT / FOLDER / "meson.build").touch()
        build(*(f"{FOLDER}/{program}" for program in programs))

    for cases, report in [
        (sampled(arguments.data, arguments.schemas, arguments.seed), print_comparison),
        (hostile(), print_hostile),
    ]:
        results = {system: run(system, cases, arguments) for system in arguments.systems}
        report(results)
        for system, outcomes in results.items() if arguments.reasons else []:
            print_reasons(system, outcomes)


if __name__ == "__main__":
    main()
