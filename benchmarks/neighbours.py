"""A healthy tenant's new instance, timed on an idle operator and then beside a hostile tenant."""

import asyncio
from statistics import median

from benchmarks.ours import warm_operator
from benchmarks.rig import fresh_rig, say
from benchmarks.tenants import HOME, TENANTS

_SECONDS_APART = 1
_GIVE_UP_SECONDS = 120


async def hostile(sizes):
    figures = {}
    for tenant in TENANTS:
        say(f"  {tenant.__name__}")
        figures[tenant.__name__] = await beside(tenant, sizes.samples)
    return figures


async def beside(tenant, samples):
    async with fresh_rig() as rig:
        operator = await warm_operator(rig)
        await rig.kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": HOME}})
        calm, troubled = await rig.places("calm", samples), await rig.places("troubled", samples)
        idle = await _time_each(rig, calm)
        await rig.settle(operator, calm)
        async with tenant(rig) as outcome:
            troubled_seconds = await _time_each(rig, troubled)
            return {
                "idle": median(idle),
                "one": median(troubled_seconds),
                "worst": max(troubled_seconds),
                "outcome": outcome(),
            }


async def _time_each(rig, places):
    """By the clock. If each waited for the last, a stall of a minute would be a single sample."""

    async def time_one(number, place):
        await asyncio.sleep(number * _SECONDS_APART)
        try:
            return await asyncio.wait_for(rig.create_one(place), _GIVE_UP_SECONDS)
        except TimeoutError:
            return _GIVE_UP_SECONDS

    return await asyncio.gather(*(time_one(*each) for each in enumerate(places, start=1)))
