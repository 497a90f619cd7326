"""A set against instances that are created one by one."""

import time
from statistics import median

from benchmarks import workload
from benchmarks.ours import warm_operator
from benchmarks.rig import fresh_rig, is_ready, side_by_side
from crds.refs import ObjectRef

_LABELS = {"member": "true"}


async def instance_set(sizes):
    """Both sides have an instance in each of as many namespaces, on a stack of their own."""
    figures = {}
    for side in ("direct", "set"):
        async with fresh_rig() as rig:
            operator = await warm_operator(rig)
            places = await _places(rig, "member", 2 * sizes.few, _LABELS)
            later = await _places(rig, "later", sizes.samples, {})
            if side == "set":
                started = time.perf_counter()
                await rig.publish(workload.instance_set("app", _LABELS))
                seconds = await rig.instances.until_all(places, is_ready) - started
            else:
                seconds = await rig.create_all(places)
            await rig.settle(operator, places, quiet=2)
            singles = []
            for place in later:
                singles.append(
                    await (_join(rig, place) if side == "set" else rig.create_one(place))
                )
                await rig.settle(operator, [place], quiet=1)
            figures[side] = {"rate": len(places) / seconds, "one": median(singles)}
    return figures


async def _places(rig, prefix, count, labels):
    async def create(place):
        metadata = {"name": place[0], "labels": labels}
        await rig.kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})

    places = [(f"{prefix}-{number}", "app") for number in range(count)]
    await side_by_side(places, create, 4)
    await rig.until_namespace_works(places[-1][0])
    return places


async def _join(rig, place):
    started = time.perf_counter()
    await rig.kube.merge(
        ObjectRef("v1", "Namespace", "", place[0]), {"metadata": {"labels": _LABELS}}
    )
    return await rig.instances.until(place, is_ready) - started
