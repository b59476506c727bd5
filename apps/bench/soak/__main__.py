"""The options, and the order of a run."""

import argparse
import random
import signal
import sys
import time
from pathlib import Path

from serving import MODEL, PROGRAM

import soak

from .cluster import Cluster, lone_server
from .conversations import Library
from .fault_plan import plan_faults
from .faults import inflict
from .records import Run
from .report import print_report, save
from .sampler import Sampler
from .traffic import Traffic
from .verdict import failures_of


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="soak", description=soak.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--program", type=Path, default=PROGRAM, help="default: %(default)s")
    parser.add_argument("--model", default=MODEL, help="an id, or a folder (default: %(default)s)")
    parser.add_argument("--minutes", type=float, default=30, help="default: %(default)s")
    parser.add_argument("--fault-every", type=float, default=60, metavar="S", help="default: %(default)s")
    parser.add_argument("--rate", type=float, default=15, help="clients a minute (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="of the faults and the clients")
    parser.add_argument("--out", type=Path, required=True, help="a new folder, for logs and samples")
    options = parser.parse_args()
    if min(options.minutes, options.fault_every, options.rate) <= 0:
        parser.error("--minutes, --fault-every and --rate must be above 0")
    if not options.program.is_file():
        parser.error(f"there is no program at {options.program}; build it, or give --program")
    if options.out.exists():
        parser.error(f"{options.out} exists; give a new folder, so that the shards' disks start empty")
    options.program, options.out = options.program.resolve(), options.out.resolve()
    if Path(options.model).is_dir():
        options.model = str(Path(options.model).resolve())
    return options


def exercise(cluster: Cluster, library: Library, options: argparse.Namespace, run: Run) -> None:
    duration_s = 60 * options.minutes
    faults = plan_faults(int(duration_s / options.fault_every), random.Random(options.seed))
    cluster.await_whole()
    run.began = time.monotonic()
    with Sampler(cluster, run) as sampler:
        with Traffic(cluster.gateway.port, library, options.rate / 60, options.seed, run) as traffic:
            for number, fault in enumerate(faults):
                time.sleep(max(0, (number + 0.5) * options.fault_every - run.now_s()))
                inflict(fault, cluster, traffic, run)
            time.sleep(max(0, duration_s - run.now_s()))
            run.duration_s = run.now_s()
        cluster.await_whole()
        run.at_rest = sampler.await_rest()


def main() -> int:
    options = read_options()
    options.out.mkdir(parents=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it reports what it has seen.
    with lone_server(options.program, options.model, options.out) as port:
        library = Library(port)
    run = Run()
    try:
        with Cluster(options.program, options.model, options.out) as cluster:
            exercise(cluster, library, options, run)
    except (OSError, KeyboardInterrupt) as error:
        run.duration_s = run.duration_s or run.now_s()
        run.mishaps.append(f"the run was cut short: {error!r}")
    finally:
        save(run, options.out)
    failures = failures_of(run)
    print_report(run, failures)
    return 1 if failures else 0


sys.exit(main())
