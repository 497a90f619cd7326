import argparse
import json
from dataclasses import dataclass, replace

import uvloop

from benchmarks import fleet, neighbours, offline, ours, peers, rollouts, sets, versus_helm
from benchmarks.report import print_report
from benchmarks.rig import say


@dataclass(frozen=True)
class Sizes:
    samples: int = 25
    rounds: int = 5
    batch: int = 150
    few: int = 500
    many: int = 10_000
    largest: int = 25_000
    mixed: int = 2000
    objects: int = 2000
    idle: int = 300
    starts: int = 3


QUICK = Sizes(samples=5, rounds=1, few=50, many=1000, largest=2500, mixed=200, objects=200, idle=10)
SMOKE = Sizes(
    samples=1,
    rounds=1,
    batch=4,
    few=12,
    many=10,
    largest=20,
    mixed=10,
    objects=10,
    idle=1,
    starts=1,
)
PARTS = {
    part.__name__: part
    for part in (
        versus_helm.versus_helm,
        peers.kopf,
        ours.latency,
        ours.large,
        fleet.scale,
        fleet.mixed,
        fleet.workers,
        neighbours.hostile,
        rollouts.rollout,
        rollouts.growth,
        rollouts.small_rollouts,
        sets.instance_set,
        offline.template_tests,
    )
}


def main():
    parser = argparse.ArgumentParser(
        prog="make bench ARGS=", description="Prints tables of figures."
    )
    parser.add_argument(
        "--only", nargs="+", choices=PARTS, default=list(PARTS), help="parts to run"
    )
    parser.add_argument("--quick", action="store_true", help="a tenth of the size, to try it")
    parser.add_argument("--smoke", action="store_true", help="just enough to see that it runs")
    parser.add_argument("--many", type=int, metavar="N", help="instances in the part `scale`")
    parser.add_argument("--idle", type=int, metavar="SECONDS", help="how long those are left alone")
    arguments = parser.parse_args()
    sizes = SMOKE if arguments.smoke else QUICK if arguments.quick else Sizes()
    sizes = replace(sizes, many=arguments.many or sizes.many, idle=arguments.idle or sizes.idle)
    figures = {}
    try:
        for name in arguments.only:
            say(f"{name} ...")
            figures[name] = uvloop.run(PARTS[name](sizes))
            say(f"  {json.dumps(figures[name])}")
    finally:
        print_report(figures, sizes)


main()
