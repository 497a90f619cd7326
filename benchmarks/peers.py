"""The same workload by other means."""

import asyncio
import os
import sys
from pathlib import Path
from statistics import median

from benchmarks import workload
from benchmarks.rig import fresh_rig
from template_operator.stack.process import Process
from template_operator.tools import program


def helm_on(rig):
    """Returns a function that runs a verb of Helm for one release of the local chart."""
    chart = workload.write_chart(rig.stack.state_dir / "chart")
    env = os.environ | rig.stack.env | {"KUBECACHEDIR": str(rig.stack.state_dir / "cache")}

    async def run(place, verb, *flags):
        namespace, name = place
        command = [program("helm3"), verb, name, chart, "--namespace", namespace, *flags]
        child = await asyncio.create_subprocess_exec(
            *command, env=env, stdout=asyncio.subprocess.DEVNULL
        )
        if await child.wait():
            raise RuntimeError(f"helm {verb} {name} failed")

    return run


async def kopf(sizes):
    async with fresh_rig() as rig:
        operator = Process("kopf", rig.stack.state_dir / "kopf.log")
        command = [
            sys.executable,
            "-m",
            "kopf",
            "run",
            "--standalone",
            "--all-namespaces",
            "--quiet",
        ]
        env = os.environ | rig.stack.operator_env | {"PYTHONPATH": str(Path(__file__).parents[1])}
        operator.start([*command, "--module", "benchmarks.kopf_operator"], env)
        try:
            warm_up, *singles = await rig.places("single", sizes.samples + 1)
            await rig.create_one(warm_up)
            one = median([await rig.create_one(place) for place in singles])
            places = await rig.places("many", sizes.batch)
            return {"one": one, "rate": len(places) / await rig.create_all(places)}
        finally:
            operator.stop()
