"""Large fleets: their creation, their cost at rest, restarts, and how workers share them."""

import asyncio
import time
from statistics import median

from prometheus_client.parser import text_string_to_metric_families

from benchmarks import workload
from benchmarks.ours import warm_operator
from benchmarks.rig import (
    REQUESTS,
    WAITING,
    cpu_seconds,
    fresh_rig,
    peak_memory,
    runs_generation,
    say,
    scrape,
)
from crds.refs import ObjectRef
from kube.client import Selection

_WRITES = {"POST", "PUT", "PATCH", "APPLY", "DELETE", "DELETECOLLECTION"}
_WATCHER_SECONDS = 70  # Long enough to hold one search for ended workflows.
_WORKERS = 3


async def scale(sizes):
    async with fresh_rig() as rig:
        operator = await warm_operator(rig)
        [first] = workload.places("warm", 1)
        empty = [await _drift_while_down(rig, operator, first) for _ in range(sizes.starts)]
        await rig.publish(workload.template("other"))
        places = await rig.places("many", sizes.many)
        others = set(places[::10])
        async with peak_memory(operator) as peak:
            seconds = await rig.create_all(places, lambda p: "other" if p in others else "web")
            await rig.settle(operator, places, quiet=2)
            say(f"  {len(places)} were Ready in {seconds:.0f} s; updating a Template")
            await rig.publish(workload.template("other", "changed"))
            update = await _during_bulk(rig, operator, "update", sizes)
            await rig.instances.until_all(others, runs_generation(2))
            await rig.settle(operator, places, quiet=2)
            say("  idling")
            figures = {
                "rate": len(places) / seconds,
                "empty_start": median(empty),
                "update": update,
                "idle": await _idle(rig, operator, sizes.idle),
            }
            say("  restarting")
            figures["restart"] = await _restart(rig, operator, places)
            drifts = [
                await _drift_while_down(rig, operator, places[-1]) for _ in range(sizes.starts)
            ]
            figures["drift_while_down"] = median(drifts)
            say("  restarting the API server")
            figures["expiry"] = await _expiry(rig, operator, places)

            say("  starting with other flags")
            await rig.restart(operator, "--adopt-existing")
            await rig.until_caught_up(operator)
            figures["sweep"] = await _during_bulk(rig, operator, "sweep", sizes)

        say("  running the watcher apart")
        await asyncio.to_thread(operator.stop)
        await rig.start_operator("worker")
        async with peak_memory(await rig.start_operator("watcher")) as watcher_peak:
            await asyncio.sleep(min(_WATCHER_SECONDS, sizes.idle))
        return figures | {"memory": peak[0], "watcher_memory": watcher_peak[0]}


async def mixed(sizes):
    """Seconds per instance, where every tenth is of a chart."""
    figures = {}
    for size, count in (("small", sizes.mixed // 10), ("big", sizes.mixed)):
        async with fresh_rig() as rig:
            await warm_operator(rig)
            with workload.chart_template(rig.stack.state_dir) as template:
                await rig.publish(template)
                warm_up, *places = await rig.places("many", count + 1)
                await rig.create_one(warm_up, "chart")
                of = dict.fromkeys(places, "web") | dict.fromkeys(places[::10], "chart")
                figures[size] = await rig.create_all(places, of.get) / count
    return figures


async def workers(sizes):
    """The steps that each worker runs while instances are created, and then updated."""
    async with fresh_rig() as rig:
        pool = [await rig.start_operator("worker") for _ in range(_WORKERS)]
        watcher = await rig.start_operator("watcher", f"--bulk-concurrency={3 * _WORKERS}")
        await rig.publish(workload.template())
        places = await rig.places("many", sizes.few)
        rate = len(places) / await rig.create_all(places)
        await rig.settle(watcher, places)
        await rig.publish(workload.template(greeting="changed"))
        await rig.instances.until_all(places, runs_generation(2))
        counts = [await scrape(worker) for worker in pool]
        steps = {step: [each[step] for each in counts] for step in ("render", "apply", "observe")}
        return {"rate": rate, "steps": steps}


async def _restart(rig, operator, places):
    started = await rig.restart(operator)
    seconds = await rig.until_caught_up(operator) - started
    await rig.settle(operator, places, quiet=2)
    return _cost(await scrape(operator), places) | {"seconds": seconds}


async def _expiry(rig, operator, places):
    """No watch can resume after a restart of the API server, as something was written since."""
    before = await scrape(operator)
    await asyncio.to_thread(rig.stack.restart_api_server)
    await asyncio.to_thread(operator.wait_ready)
    # Watches come back one by one, so it is over once no more requests are made.
    last = None
    while (now := await scrape(operator))[REQUESTS] != last or now[WAITING]:
        last = now[REQUESTS]
        await asyncio.sleep(5)
    return _cost(now - before, places)


def _cost(counts, places):
    """Each signal to an instance leads to one of these steps."""
    steps = counts["render"] + counts["observe"]
    return {"requests": counts[REQUESTS] / len(places), "signalled": steps}


async def _drift_while_down(rig, operator, place):
    """Seconds from the start of the process until the edit is undone."""
    namespace, name = place
    await asyncio.to_thread(operator.stop)
    seen = rig.look_out(Selection("v1", "ConfigMap", namespace))
    await rig.kube.merge(ObjectRef("v1", "ConfigMap", namespace, name), {"data": {"greeting": "x"}})
    await seen.until(place, lambda live: live["data"]["greeting"] == "x")
    started = time.perf_counter()
    operator.launch(["run"])
    seconds = await seen.until(place, lambda live: live["data"]["greeting"] != "x") - started
    seen.watch.stop()
    await rig.until_caught_up(operator)
    await rig.settle(operator, [place], quiet=1)
    return seconds


async def _idle(rig, operator, seconds):
    writes, cpu = await _writes(rig), cpu_seconds(operator.process.pid)
    await asyncio.sleep(seconds)
    share = (cpu_seconds(operator.process.pid) - cpu) / seconds
    return {"cpu": share, "writes": await _writes(rig) - writes}


async def _writes(rig):
    """By anyone, as the API server counts them. Leases aside: its own are renewed too."""
    text = await asyncio.to_thread(rig.stack.kubectl, "get", "--raw", "/metrics")
    lines = [line for line in text.splitlines() if line.startswith("apiserver_request_total")]
    return sum(
        sample.value
        for family in text_string_to_metric_families("\n".join(lines))
        for sample in family.samples
        if sample.labels["verb"] in _WRITES
        and sample.labels["resource"] != "leases"
        and not sample.labels["dry_run"]
    )


async def _during_bulk(rig, operator, prefix, sizes):
    """New instances, one at a time, while the bulk work that has just begun goes on."""
    places = await rig.places(prefix, sizes.samples)
    started, before, seconds = time.perf_counter(), await scrape(operator), []
    for place in places:
        await asyncio.sleep(0.5)
        if seconds and not (await scrape(operator))[WAITING]:
            break
        seconds.append(await rig.create_one(place))
    passes = (await scrape(operator) - before)["render"] - len(seconds)
    rate = passes / (time.perf_counter() - started)
    return {"one": median(seconds), "worst": max(seconds), "rate": rate}
