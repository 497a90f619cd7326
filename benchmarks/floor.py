"""The floor of a creation: the operator's requests and Temporal events, with nothing in between.

It parses, renders and decides nothing, so it shows what Kubernetes and Temporal alone allow.
"""

import asyncio
import json
from contextlib import asynccontextmanager
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks import workload
from crds.names import INSTANCE_FINALIZER, ownership_labels
from crds.refs import ObjectRef
from kube.client import Selection

_QUEUE = "floor"
_AT_ONCE = 16
_CONDITIONS = (
    *("TemplateResolved", "TargetNamespaceAllowed", "ParametersValid", "Rendered", "Applied"),
    *("Synced", "Healthy", "Ready"),
)


@workflow.defn
class BareWorkflow:
    def __init__(self):
        self._has_news = False

    @workflow.run
    async def run(self, place):
        await self._step("read", place)
        await self._step("write", place)
        await workflow.wait_condition(lambda: self._has_news)
        await self._step("observe", place)
        await workflow.wait_condition(lambda: False)

    @workflow.signal
    def look_again(self):
        self._has_news = True

    async def _step(self, name, place):
        patience = timedelta(minutes=1)
        await workflow.execute_local_activity(name, place, start_to_close_timeout=patience)


class _Steps:
    def __init__(self, kube):
        self._kube, self._read = kube, {}

    @activity.defn
    async def read(self, place):
        self._read[tuple(place)] = await self._instance_and_template(place)

    @activity.defn
    async def write(self, place):
        kube, (namespace, name) = self._kube, place
        live, template = self._read.pop((namespace, name))
        objects = workload.objects(name, namespace)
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
        await kube.replace_status(live, _status(live, "Progressing"))
        event = {
            "metadata": {"namespace": namespace, "generateName": name},
            "involvedObject": {"namespace": namespace, "name": name},
        }
        for _ in range(2):
            await kube.create({"apiVersion": "v1", "kind": "Event"} | event)

    @activity.defn
    async def observe(self, place):
        live, _ = await self._instance_and_template(place)
        await self._kube.get(ObjectRef("apps/v1", "Deployment", *place))
        await self._kube.replace_status(live, _status(live, "AllHealthy"))

    async def _instance_and_template(self, place):
        refs = ObjectRef.instance(*place), ObjectRef.template(workload.PLATFORM, "web")
        return [await self._kube.get(ref) for ref in refs]


def _status(instance, reason):
    name, since = instance["metadata"]["name"], instance["metadata"]["creationTimestamp"]
    passed = {"status": "True", "reason": reason, "message": "", "lastTransitionTime": since}
    return {
        "phase": "Ready",
        "renderedResources": [
            {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "name": name}
            for obj in workload.objects(name)
        ],
        "conditions": [passed | {"type": type_, "observedGeneration": 1} for type_ in _CONDITIONS],
    }


@asynccontextmanager
async def bare_operator(rig, places):
    """Serves the instances that are created at `places` in the block, until they are healthy."""
    temporal, steps = await Client.connect(rig.stack.temporal.address), _Steps(rig.kube)
    deployments = rig.look_out(Selection("apps/v1", "Deployment"))
    slots = asyncio.Semaphore(_AT_ONCE)

    async def serve(place):
        await rig.instances.until(place, bool)
        async with slots:
            handle = await temporal.start_workflow(
                BareWorkflow.run,
                place,
                id="/".join((_QUEUE, *place)),
                task_queue=_QUEUE,
                request_eager_start=True,
            )
            await rig.instances.until(place, lambda live: "status" in live)
        await deployments.until(place, lambda live: "observedGeneration" in live["status"])
        return handle

    async def serve_all():
        """As in the operator, health waits until no creation does."""
        for handle in await asyncio.gather(*map(serve, places)):
            await handle.signal(BareWorkflow.look_again)

    worker = Worker(
        temporal,
        task_queue=_QUEUE,
        workflows=[BareWorkflow],
        activities=[steps.read, steps.write, steps.observe],
        workflow_runner=UnsandboxedWorkflowRunner(),
    )
    async with worker, asyncio.TaskGroup() as group:
        while not deployments.watch.synced:
            await asyncio.sleep(0.05)
        group.create_task(serve_all())
        yield
