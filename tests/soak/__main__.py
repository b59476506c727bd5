"""Mixed load on a cluster of processes, while its nodes are killed and frozen.

    python3 -m tests.soak --out soak-run

Every answer must equal an undisturbed server's, and the processes' resource use must stay flat. It prints
a report, and exits with 1 if either fails.
"""

import argparse
import random
import signal
import sys
import time
from pathlib import Path

from tools.bench.client import CallFailed
from tools.bench.processes import MODEL, REPRISE

from .cluster import Cluster, reference_server
from .conversations import Conversations
from .fault_plan import plan_faults
from .faults import inject
from .layout import NODES
from .records import Run
from .report import print_report, save
from .sampler import Sampler
from .traffic import Traffic
from .verdict import failures_of


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m tests.soak",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--program", type=Path, default=REPRISE, help="default: %(default)s")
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


def run_load(cluster: Cluster, conversations: Conversations, options: argparse.Namespace, run: Run) -> None:
    duration_s = 60 * options.minutes
    faults = plan_faults(int(duration_s / options.fault_every), random.Random(options.seed))
    for node in NODES:
        cluster.start(node)
    cluster.await_ready()
    run.began = time.monotonic()
    with Sampler(cluster, run) as sampler:
        with Traffic(cluster.gateway, conversations, options.rate / 60, options.seed, run) as traffic:
            for number, fault in enumerate(faults):
                time.sleep(max(0, (number + 0.5) * options.fault_every - run.now_s()))
                inject(fault, cluster, traffic, run)
            time.sleep(max(0, duration_s - run.now_s()))
            run.duration_s = run.now_s()
        cluster.await_ready()
        run.idle_gauges = sampler.await_idle()


def main() -> int:
    options = read_options()
    options.out.mkdir(parents=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it reports what it has seen.
    with reference_server(options.program, options.model, options.out) as server:
        conversations = Conversations(server)
    run = Run()
    try:
        with Cluster(options.program, options.model, options.out) as cluster:
            run_load(cluster, conversations, options, run)
    except (CallFailed, OSError, KeyboardInterrupt) as error:
        run.duration_s = run.duration_s or run.now_s()
        run.errors.append(f"the run was cut short: {error!r}")
    finally:
        save(run, options.out)
    failures = failures_of(run)
    print_report(run, failures)
    return 1 if failures else 0


sys.exit(main())
