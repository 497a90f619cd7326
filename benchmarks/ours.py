"""The operator's own figures."""

import asyncio
import time
from statistics import median

from temporalio.client import Client

from benchmarks import workload
from benchmarks.rig import REQUESTS, fresh_rig, scrape
from crds.names import RECONCILE_ANNOTATION
from crds.refs import ObjectRef
from kube.client import Selection


async def warm_operator(rig):
    """The first instance starts the render process and the watches."""
    operator = await rig.start_operator()
    await rig.publish(workload.template())
    places = await rig.places("warm", 1)
    await rig.create_all(places)
    await rig.settle(operator, places)
    return operator


async def latency(sizes):
    async with fresh_rig() as rig:
        operator = await warm_operator(rig)
        kube = rig.kube
        await rig.publish(workload.load_balancer_template())
        singles = await rig.places("single", sizes.samples)
        exposed = await rig.places("exposed", sizes.samples)

        async def timed(action, places):
            seconds = []
            for place in places:
                seconds.append(await action(place))
                await rig.settle(operator, [place], quiet=0.1)
            return median(seconds)

        async def assign_address(place):
            service = await kube.get(ObjectRef("v1", "Service", *place))
            started = time.perf_counter()
            await kube.replace_status(service, {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}})
            return (
                await rig.instances.until(
                    place, lambda live: "192" in str(live["status"]["outputs"])
                )
                - started
            )

        async def drift(place):
            started = time.perf_counter()
            edited = await kube.merge(
                ObjectRef("v1", "ConfigMap", *place), {"data": {"greeting": "x"}}
            )

            def is_reverted(live):
                newer = int(live["metadata"]["resourceVersion"]) > int(
                    edited["metadata"]["resourceVersion"]
                )
                return newer and live["data"]["greeting"] == "hello"

            return await config_maps.until(place, is_reverted) - started

        figures = {"one": await timed(rig.create_one, singles)}
        config_maps = rig.look_out(Selection("v1", "ConfigMap"))
        figures["drift"] = await timed(drift, singles)
        await rig.create_all(exposed, lambda _: "exposed")
        await rig.settle(operator, exposed)
        figures["address"] = await timed(assign_address, exposed)
        return figures | {"costs": await _costs(rig, operator, drift)}


async def _costs(rig, operator, drift):
    """The API requests and Temporal events of each kind of pass, follow-ups included."""
    temporal = await Client.connect(rig.stack.temporal.address)
    (place,) = await rig.places("costs", 1)
    events = 0

    async def cost(action):
        nonlocal events
        before = await scrape(operator)
        await action(place)
        await rig.settle(operator, [place], quiet=0.2)
        after = await scrape(operator)
        requests = after[REQUESTS] - before[REQUESTS]
        handle = temporal.get_workflow_handle(rig.instances.latest[place]["status"]["workflowID"])
        earlier, events = events, (await handle.describe()).history_length
        return {"requests": requests, "events": events - earlier}

    async def touch(place):
        await rig.kube.merge(
            ObjectRef.instance(*place), {"metadata": {"annotations": {RECONCILE_ANNOTATION: "1"}}}
        )

    return {
        "Creation, until healthy": await cost(rig.create_one),
        "A pass that changes nothing": await cost(touch),
        "Drift repair": await cost(drift),
    }


async def large(sizes):
    async with fresh_rig() as rig:
        operator = await warm_operator(rig)
        figures = {}
        for size, count in (("small", sizes.objects // 10), ("big", sizes.objects)):
            published = await rig.publish(workload.large_template(count))
            while "status" not in await rig.kube.get(ObjectRef.of(published)):
                await asyncio.sleep(0.2)  # Its trial render is no part of the instance's time.
            places = await rig.places(size, 1)
            figures[size] = await rig.create_one(places[0], published["metadata"]["name"]) / count
            await rig.settle(operator, places)
        return figures
