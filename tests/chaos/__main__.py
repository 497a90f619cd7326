"""A seeded campaign of edits and faults on a stack of its own. Exits 1 on a violation."""

import argparse
import os
import re
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path

from template_operator.stack.local import LocalStack
from tests.chaos.campaign import Campaign, Violation
from tests.chaos.edits import WEIGHTS
from tests.chaos.faults import DECK
from tests.chaos.resumption import seconds_to_resume
from tests.chaos.rig import Rig
from tests.support import release

_SHOWN_OF_A_KIND = 3
_PARTICULARS = re.compile(r"\w+ [\w-]*/\S+|\(.*\)|\S*\d\S*")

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
    add("--round", type=_positive, default=20, help="faults between quiet points")
    add("--patience", type=_positive, default=180, help="seconds to wait at a quiet point")
    add("--resumptions", type=int, default=3, help="timings of a killed worker's work")
    add("--release", action="store_true", help="run the last release instead of this build")
    add("--keep-going", action="store_true", help="for as long as the operator catches up")
    names = {"nargs": "+", "default": [], "metavar": "NAME"}
    add("--only", choices=DECK, help="deal just these faults: %(choices)s", **names)
    add("--without", choices=[*DECK, *WEIGHTS], help="leave out these faults or edits", **names)
    options = parser.parse_args()
    if options.only:
        options.without = [*options.without, *DECK.keys() - options.only]
    if DECK.keys() <= set(options.without) or WEIGHTS.keys() <= set(options.without):
        parser.error("no fault or no edit is left")
    return options


def _positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def main():
    options = parse_arguments()
    # The servers are written in Go. This trades memory for much of their time on the CPU.
    os.environ.setdefault("GOGC", "300")
    released = release.install() if options.release else None
    directory = Path(tempfile.mkdtemp(prefix="chaos-"))
    show(f"Seed {options.seed}. Logs, kept after a failure: {directory / 'logs'}")
    with LocalStack(directory) as stack:
        if released:
            release.apply_crds(released, stack)
        with Rig(stack, release.variables(released) if released else {}) as rig:
            findings = run(rig, options)
    if findings:
        show_findings(findings)
        return 1
    shutil.rmtree(directory)
    show("No violation.")
    return 0


def run(rig, options):
    campaign, began = Campaign(rig, options), time.monotonic()
    with suppress(Violation):
        campaign.begin()
        while (left := options.faults - campaign.faults.struck.total()) > 0:
            campaign.play_round(min(left, options.round))
            show(
                f"{time.monotonic() - began:5.0f} s: {campaign.faults.struck.total()} faults,"
                f" {campaign.edits.made.total()} edits,"
                f" right again after {campaign.settling_seconds[-1]:.0f} s"
            )
        campaign.end()
    campaign.replay()
    show_figures(campaign, rig.tally)
    for _ in range(0 if campaign.findings else options.resumptions):
        rig.fleet.wait_ready()
        seconds = seconds_to_resume(rig.cluster, rig.fleet.workers, rig.stack.state_dir)
        show("Resumed after SIGKILL:", ", ".join(f"{k} {v:.1f} s" for k, v in seconds.items()))
    return campaign.findings


def show_figures(campaign, tally):
    sections = {
        f"{campaign.faults.struck.total()} faults": campaign.faults.struck,
        f"{campaign.edits.made.total()} edits": campaign.edits.made,
        "Checks": tally,
    }
    for title, counts in sections.items():
        show(title, *(f"{n:5} {name}" for name, n in sorted(counts.items())), sep="\n")


def show_findings(findings):
    """A few of each kind, so that hundreds of one can't hide another."""
    kinds = defaultdict(list)
    for finding in findings:
        kinds[_PARTICULARS.sub("", finding)].append(finding)
    show("VIOLATION")
    for alike in kinds.values():
        show(*(f"  {finding}" for finding in alike[:_SHOWN_OF_A_KIND]), sep="\n")
        if len(alike) > _SHOWN_OF_A_KIND:
            show(f"  and {len(alike) - _SHOWN_OF_A_KIND} more of this kind")


if __name__ == "__main__":
    sys.exit(main())
