"""Rollouts: against a plain update, over a small and a large fleet, and beside another tenant."""

import asyncio
import itertools
import time
from contextlib import asynccontextmanager

import yaml

from benchmarks import workload
from benchmarks.neighbours import beside
from benchmarks.ours import warm_operator
from benchmarks.rig import REQUESTS, fresh_rig, is_healthy, peak_memory, reason, say, scrape
from benchmarks.tenants import HOME
from crds.names import API_VERSION
from kube.client import Selection

_CANARIES = 10
_STAGES = [{"name": "canary", "count": _CANARIES}, {"name": "early", "count": "10%"}]
_SMALL_ROLLOUTS = 50
_PLACE = workload.PLATFORM, "staged"


async def rollout(sizes):
    async with fresh_rig() as rig:
        operator = await warm_operator(rig)
        templates = rig.look_out(Selection(API_VERSION, "Template"))
        await rig.publish(_template("hello", rollout={"stages": _STAGES}))
        places = await rig.places("many", 2 * sizes.few)
        await rig.create_all(places, lambda _: "staged")
        await rig.settle(operator, places)

        def until(revision, *phases):
            def is_there(live):
                status = live["status"]["rollout"]
                return status["revision"] == revision and status["phase"] in phases

            return templates.until(_PLACE, is_there)

        say("  rolling out")
        started = time.perf_counter()
        await rig.publish(_template("staged", rollout={"stages": _STAGES}))
        checked = await until(2, "Progressing")
        figures = {"preflight": checked - started, "stages": await until(2, "Complete") - checked}
        await rig.settle(operator, places)

        say("  a bad revision")
        figures |= await _bad_revision(rig, places, until)
        await rig.settle(operator, places)

        say("  updating without a rollout")
        started = time.perf_counter()
        published = await rig.publish(_template("unstaged"))

        def is_updated(live):
            used = live["status"]["resolvedTemplateRef"]["generation"]
            return used == published["metadata"]["generation"] and is_healthy(live)

        return figures | {"unstaged": await rig.instances.until_all(places, is_updated) - started}


async def growth(sizes):
    """The small fleet runs before and after the large one, which takes long enough for a drift."""
    before, large, after = [await _life(n) for n in (sizes.few, sizes.largest, sizes.few)]
    return {"small": {key: (before[key] + after[key]) / 2 for key in before}, "large": large}


async def _life(count):
    """Gives the seconds per instance of a creation, a rollout and a restart.

    Each instance has one ConfigMap, so that its own work hides little of what grows with the fleet.
    """

    def published(greeting):
        text = yaml.safe_dump(workload.objects("{{ .instance.name }}", None, greeting)[0])
        return workload.template_of(_PLACE[1], gotemplate=text, rollout={"stages": _STAGES})

    async with fresh_rig() as rig:
        operator = await warm_operator(rig)
        templates = rig.look_out(Selection(API_VERSION, "Template"))
        await rig.publish(published("hello"))
        places = await rig.places("many", count)
        await rig.until_namespace_works(places[-1][0])
        async with peak_memory(operator) as peak:
            cpu = rig.cpu_seconds()
            seconds = {"creation": await rig.create_all(places, lambda _: _PLACE[1])}
            await rig.settle(operator, places)

            say(f"  rolling out to {count}")
            requests, started = (await scrape(operator))[REQUESTS], time.perf_counter()
            await rig.publish(published("staged"))
            seconds["rollout"] = await templates.until(_PLACE, _has_completed(2)) - started
            cpu = {f"CPU: {name}": used for name, used in (rig.cpu_seconds() - cpu).items()}
            requests = (await scrape(operator))[REQUESTS] - requests
            await rig.settle(operator, places)

            started = await rig.restart(operator)
            seconds["restart"] = await rig.until_caught_up(operator) - started
        totals = seconds | cpu | {"all": sum(seconds.values()), "requests": requests}
        figures = {name: total / count for name, total in totals.items()} | {"memory": peak[0]}
        say(f"  {count}: {figures}")
        return figures


async def small_rollouts(sizes):
    return await beside(_many_small, sizes.samples)


@asynccontextmanager
async def _many_small(rig):
    """Fifty Templates with two instances each are edited at once, again whenever all are done."""
    templates, completed = rig.look_out(Selection(API_VERSION, "Template", HOME)), 0
    places = [(HOME, f"small-{number}") for number in range(_SMALL_ROLLOUTS)]
    instances = [(HOME, f"{name}-{copy}") for _, name in places for copy in range(2)]

    async def roll_out(revision):
        text = yaml.safe_dump_all(workload.objects("{{ .instance.name }}", None, f"v{revision}"))
        for _, name in places:
            await rig.publish(workload.template_of(name, HOME, gotemplate=text, rollout={}))
        await templates.until_all(places, _has_completed(revision))

    async def keep_rolling():
        nonlocal completed
        for revision in itertools.count(2):
            await roll_out(revision)
            completed += len(places)

    await roll_out(1)
    for place in instances:
        made = workload.instance(*place)
        await rig.kube.create(made | {"spec": {"templateRef": {"name": place[1][:-2]}}})
    await rig.instances.until_all(instances, is_healthy)
    rolling = asyncio.create_task(keep_rolling())
    try:
        yield lambda: f"{completed} rollouts in whole rounds"
    finally:
        rolling.cancel()


def _has_completed(revision):
    def check(live):
        status = live.get("status", {}).get("rollout", {})
        return (status.get("revision"), status.get("phase")) == (revision, "Complete")

    return check


async def _bad_revision(rig, places, until):
    """The time is from the first canary's failure until all canaries are healthy again."""
    before = {place: rig.instances.latest[place]["metadata"]["resourceVersion"] for place in places}
    canaries = sorted(places)[:_CANARIES]
    failures = [
        rig.group.create_task(
            rig.instances.until(place, lambda live: reason(live, "Healthy") == "Degraded")
        )
        for place in canaries
    ]
    await rig.publish(_template("bad", rollout={"stages": _STAGES, "preflight": False}))
    undone = await until(3, "RolledBack")
    failed_at = min(task.result() for task in failures if task.done())
    for task in failures:
        task.cancel()
    latest = rig.instances.latest
    touched = {p for p in places if latest[p]["metadata"]["resourceVersion"] != before[p]}
    return {"undone": undone - failed_at, "others_touched": len(touched - set(canaries))}


def _template(greeting, **spec):
    """The ConfigMap changes. Only the bad revision has a health rule, which then fails."""
    template = workload.template(_PLACE[1], greeting)
    if greeting == "bad":
        spec["objectRules"] = [{"match": {"kind": "ConfigMap"}, "health": {"failed": "true"}}]
    template["spec"] |= spec
    return template
