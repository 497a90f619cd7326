"""A seeded campaign of edits and faults on a stack of its own. Exits 1 on a violation."""

import argparse
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from template_operator.stack.local import LocalStack
from tests.chaos.campaign import Campaign, Violation
from tests.chaos.edits import NAMESPACES
from tests.chaos.faults import Fleet
from tests.chaos.ledger import Ledger
from tests.chaos.resumption import seconds_to_resume
from tests.support.cluster import Cluster

_FINDINGS_SHOWN = 30

show = partial(print, flush=True)


def parse_arguments():
    parser = argparse.ArgumentParser(
        "python -m tests.chaos",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--seed", type=int, default=1, help="picks the edits and faults")
    add("--faults", type=_positive, default=200, help="in all")
    add("--round", type=_positive, default=10, help="faults between quiet points")
    add("--patience", type=_positive, default=180, help="seconds to wait at a quiet point")
    add("--resumptions", type=int, default=3, help="timings of a killed worker's work")
    return parser.parse_args()


def _positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def main():
    options = parse_arguments()
    directory = Path(tempfile.mkdtemp(prefix="chaos-"))
    show(f"Seed {options.seed}. Logs, kept after a failure: {directory / 'logs'}")
    try:
        with LocalStack(directory) as stack, Fleet(stack) as fleet:
            run(stack, fleet, options)
    except Violation as violation:
        show("VIOLATION", *str(violation).splitlines()[:_FINDINGS_SHOWN], sep="\n  ")
        return 1
    shutil.rmtree(directory)
    show("No violation.")
    return 0


def run(stack, fleet, options):
    cluster, began = Cluster(stack), time.monotonic()
    log = stack.state_dir / "logs" / "campaign.log"
    with Ledger(stack, NAMESPACES) as ledger, log.open("w", buffering=1) as journal:

        def say(line):
            journal.write(f"{time.strftime('%T', time.gmtime())} {line}\n")

        campaign = Campaign(stack, cluster, fleet, ledger, options.seed, options.patience, say)
        campaign.begin()
        while (left := options.faults - campaign.faults.struck.total()) > 0:
            campaign.play_round(min(left, options.round))
            show(
                f"{time.monotonic() - began:5.0f} s: {campaign.faults.struck.total()} faults,"
                f" {campaign.edits.made.total()} edits,"
                f" right again after {campaign.settling_seconds[-1]:.0f} s"
            )
        campaign.end()
    show_figures(campaign)
    for _ in range(options.resumptions):
        fleet.wait_ready()
        seconds = seconds_to_resume(cluster, fleet.workers, stack.state_dir)
        show("Resumed after SIGKILL:", ", ".join(f"{k} {v:.1f} s" for k, v in seconds.items()))


def show_figures(campaign):
    sections = {
        f"{campaign.faults.struck.total()} faults": campaign.faults.struck,
        f"{campaign.edits.made.total()} edits": campaign.edits.made,
        "Checks": campaign.tally,
    }
    for title, counts in sections.items():
        show(title, *(f"{n:5} {name}" for name, n in sorted(counts.items())), sep="\n")


if __name__ == "__main__":
    sys.exit(main())
