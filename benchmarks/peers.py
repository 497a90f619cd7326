"""The same workload by other means."""

import asyncio
import json
import os
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks import workload
from benchmarks.rig import fresh_rig, side_by_side
from crds.names import INSTANCE_FINALIZER, ownership_labels
from crds.refs import ObjectRef
from template_operator.stack.process import Process
from template_operator.tools import program

_STEPS = ("TemplateResolved", "TargetNamespaceAllowed", "ParametersValid", "Rendered", "Applied")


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


async def _one_and_many(rig, create, sizes, width):
    seconds = []
    for place in await rig.places("single", sizes.samples):
        started = time.perf_counter()
        await create(place)
        seconds.append(time.perf_counter() - started)
    places = await rig.places("many", sizes.batch)
    started = time.perf_counter()
    await side_by_side(places, create, width)
    return {"one": median(seconds), "rate": len(places) / (time.perf_counter() - started)}


async def helm(sizes):
    async with fresh_rig() as rig:
        run = helm_on(rig)
        return await _one_and_many(rig, lambda place: run(place, "install"), sizes, width=4)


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


async def floor(sizes):
    """The requests of the operator's first pass, with nothing between them."""
    async with fresh_rig() as rig:
        kube = rig.kube
        template = await rig.publish(workload.template())

        async def first_pass(place):
            ref = ObjectRef.of(await kube.create(workload.instance(*place)))
            live = await kube.get(ref)
            await kube.get(ObjectRef.of(template))
            objects = workload.objects(ref.name, ref.namespace)
            for obj in objects:
                uids = (live["metadata"]["uid"], template["metadata"]["uid"])
                obj["metadata"]["labels"] = ownership_labels(*place, *uids)
            await asyncio.gather(*(kube.apply(obj, dry_run=True) for obj in objects))
            live = await kube.merge_metadata(live, {"finalizers": [INSTANCE_FINALIZER]})
            saved = {"namespace": workload.PLATFORM, "generateName": "render-"}
            content = {"metadata": saved, "stringData": {"packed": json.dumps(objects)}}
            await kube.create({"apiVersion": "v1", "kind": "Secret"} | content)
            await asyncio.gather(*map(kube.apply, objects[:2]))
            await kube.apply(objects[2])
            entries = [
                {key: obj[key] for key in ("apiVersion", "kind")} | {"name": ref.name}
                for obj in objects
            ]
            passed = {"status": "True", "reason": "Success", "message": "", "observedGeneration": 1}
            passed["lastTransitionTime"] = live["metadata"]["creationTimestamp"]
            types = (*_STEPS, "Synced", "Healthy", "Ready")
            conditions = [passed | {"type": type_} for type_ in types]
            await kube.replace_status(
                live, {"renderedResources": entries, "conditions": conditions}
            )
            about = {"namespace": ref.namespace, "name": ref.name}
            named = {"namespace": ref.namespace, "generateName": ref.name}
            for _ in range(2):
                await kube.create(
                    {
                        "apiVersion": "v1",
                        "kind": "Event",
                        "metadata": named,
                        "involvedObject": about,
                    }
                )

        return await _one_and_many(rig, first_pass, sizes, width=16)
