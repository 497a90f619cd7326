"""The operator against Helm. They take turns on one cluster, since the speed of cores drifts."""

import asyncio
import time

from benchmarks import workload
from benchmarks.floor import bare_operator
from benchmarks.peers import helm_on
from benchmarks.rig import fresh_rig, is_healthy, runs_generation, say, side_by_side

_HELMS_AT_ONCE = 4


async def versus_helm(sizes):
    rounds = []
    for number in range(sizes.rounds):
        rounds.append(await _round(sizes.batch))
        say(f"  round {number + 1}: { {k: round(v['rate'], 1) for k, v in rounds[-1].items()} }")
    return rounds


async def _round(count):
    """Helm installs in two halves, before and after our first creations."""
    async with fresh_rig() as rig:
        helm, figures = helm_on(rig), {}
        cold = await rig.places("cold", count, per_namespace=count)
        warm = await rig.places("warm", count)
        charted = {name: await rig.places(name, count // 2 + 1) for name in ("chart", "asking")}
        bare, bare_charts = (
            await rig.places("bare", count),
            await rig.places("bare-chart", count // 2),
        )
        releases = await rig.places("helm", count)
        await rig.until_namespace_works(releases[-1][0])

        async def measure(name, action, places=warm):
            cpu, started = rig.cpu_seconds(), time.perf_counter()
            await action
            seconds, used = time.perf_counter() - started, rig.cpu_seconds() - cpu
            figures[name] = _figure(seconds, used, places)

        async def create(name, places, template):
            async def until_healthy():
                await measure(name, rig.create_all(places, lambda _: template), places)
                await rig.instances.until_all(places, is_healthy)

            await measure(f"{name}, healthy", until_healthy(), places)

        async def create_and_settle(name, places, template):
            await create(name, places, template)
            await rig.settle(operator, places)

        async def run_helm(name, places, *arguments):
            runs = side_by_side(places, lambda place: helm(place, *arguments), _HELMS_AT_ONCE)
            await measure(name, runs, places)

        async def update():
            await rig.publish(workload.template(greeting="changed"))
            await rig.instances.until_all(warm, runs_generation(2))

        # Helm goes first, since the API server delays a create by 2 s while its CRD is new.
        await run_helm("install", releases[::2], "install")
        operator = await rig.start_operator()
        await rig.publish(workload.template("cold"))
        await create_and_settle("cold", cold, "cold")
        await rig.publish(workload.template())
        await create_and_settle("warm", warm, "web")
        await run_helm("install again", releases[1::2], "install")
        for name, (first, *others) in charted.items():
            with workload.chart_template(rig.stack.state_dir, asks=name == "asking") as template:
                await rig.publish(template)
                await rig.create_one(first, name)
                await create_and_settle(name, others, name)
        await measure("update", update())
        await rig.settle(operator, warm)
        await run_helm("upgrade", releases, "upgrade", "--set=greeting=changed")
        await asyncio.to_thread(operator.stop)
        async with bare_operator(rig) as floor:
            await asyncio.gather(floor.serve(bare), create("floor", bare, "web"))
            await measure("floor, update", floor.update(bare), bare)
            serving = floor.serve(bare_charts, "run_helm")
            await asyncio.gather(serving, create("floor, chart", bare_charts, "web"))
        halves = figures["install"], figures.pop("install again")
        figures["install"] = {"rate": 2 / sum(1 / half["rate"] for half in halves)}
        return figures


def _figure(seconds, cpu, places):
    per_instance = {name: round(used / len(places), 4) for name, used in cpu.items()}
    return {"rate": len(places) / seconds, "cpu": per_instance}
