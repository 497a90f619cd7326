"""The floor: the operator's requests, Temporal events and runs of Helm, with nothing in between.

It parses and decides nothing, so it shows what Kubernetes, Temporal and Helm alone allow.
"""

import asyncio
import json
from contextlib import asynccontextmanager
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks import workload
from benchmarks.rig import reason, side_by_side
from crds.names import INSTANCE_FINALIZER, ownership_labels
from crds.refs import ObjectRef
from kube.client import Selection
from rendering.engines import helm
from template_operator.tools import program

_QUEUE = "floor"
_AT_ONCE = 16
_CONDITIONS = (
    *("TemplateResolved", "TargetNamespaceAllowed", "ParametersValid", "Rendered", "Applied"),
    *("Synced", "Healthy", "Ready"),
)


@workflow.defn
class BareWorkflow:
    def __init__(self):
        self._due = []

    @workflow.run
    async def run(self, place, steps):
        self._due += steps
        while True:
            await workflow.wait_condition(lambda: self._due)
            await workflow.execute_local_activity(
                self._due.pop(0), place, start_to_close_timeout=timedelta(minutes=1)
            )

    @workflow.signal
    def take(self, steps):
        self._due += steps


class _Steps:
    def __init__(self, kube, chart):
        self._kube, self._read, self._saved = kube, {}, {}
        self._helm = {"program": str(program("helm3")), "chart": str(chart)}

    @property
    def all(self):
        return [self.read, self.run_helm, self.write, self.observe, self.read_again, self.rewrite]

    @activity.defn
    async def read(self, place):
        self._read[tuple(place)] = await self._instance_and_template(place)

    @activity.defn
    async def run_helm(self, place):
        await self.read(place)
        await self._kube.list(Selection("v1", "Secret", place[0], "owner=helm", True))
        release = {"namespace": place[0], "name": place[1], "kube_version": "", "api_versions": []}
        await asyncio.to_thread(helm.template, self._helm | release, {})

    @activity.defn
    async def write(self, place):
        kube, (namespace, name) = self._kube, place
        live, template = self._read.pop((namespace, name))
        objects = _objects(live, template, "hello")
        await asyncio.gather(*(kube.apply(obj, dry_run=True) for obj in objects))
        live = await kube.merge_metadata(live, {"finalizers": [INSTANCE_FINALIZER]})
        saved = {"namespace": workload.PLATFORM, "generateName": "render-"}
        content = {"metadata": saved, "stringData": {"packed": json.dumps(objects)}}
        saved = await kube.create({"apiVersion": "v1", "kind": "Secret"} | content)
        self._saved[namespace, name] = saved["metadata"]["name"]
        await asyncio.gather(*map(kube.apply, objects[:2]))
        await kube.apply(objects[2])
        await kube.replace_status(live, _status(live, "Progressing"))
        for _ in range(2):
            await kube.create(_event(namespace, name))

    @activity.defn
    async def observe(self, place):
        live, _ = await self._instance_and_template(place)
        await self._kube.get(ObjectRef("apps/v1", "Deployment", *place))
        await self._kube.replace_status(live, _status(live, "AllHealthy"))

    @activity.defn
    async def read_again(self, place):
        await self.read(place)
        saved = ObjectRef("v1", "Secret", workload.PLATFORM, self._saved[tuple(place)])
        self._read[tuple(place)].append(await self._kube.get(saved))

    @activity.defn
    async def rewrite(self, place):
        kube, (live, template, saved) = self._kube, self._read.pop(tuple(place))
        objects = _objects(live, template, "changed")
        await asyncio.gather(*(kube.get(ObjectRef.of(obj)) for obj in objects))
        await kube.apply(objects[0], dry_run=True)
        live = await kube.replace_status(live, _status(live, "Marked"))
        content = {"stringData": {"packed": json.dumps(objects)}}
        metadata = {"namespace": workload.PLATFORM, "name": saved["metadata"]["name"]}
        await kube.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata} | content)
        await kube.apply(objects[0])
        await kube.replace_status(live, _status(live, "Updated"))
        await kube.create(_event(*place))

    async def _instance_and_template(self, place):
        refs = ObjectRef.instance(*place), ObjectRef.template(workload.PLATFORM, "web")
        return [await self._kube.get(ref) for ref in refs]


def _objects(instance, template, greeting):
    namespace, name, uid = (instance["metadata"][key] for key in ("namespace", "name", "uid"))
    objects = workload.objects(name, namespace, greeting)
    for obj in objects:
        labels = ownership_labels(namespace, name, uid, template["metadata"]["uid"])
        obj["metadata"]["labels"] = labels
    return objects


def _event(namespace, name):
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"namespace": namespace, "generateName": name},
        "involvedObject": {"namespace": namespace, "name": name},
    }


def _status(instance, why):
    name, since = instance["metadata"]["name"], instance["metadata"]["creationTimestamp"]
    passed = {"status": "True", "reason": why, "message": "", "lastTransitionTime": since}
    return {
        "phase": "Ready",
        "renderedResources": [
            {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "name": name}
            for obj in workload.objects(name)
        ],
        "conditions": [passed | {"type": type_, "observedGeneration": 1} for type_ in _CONDITIONS],
    }


class BareOperator:
    def __init__(self, rig, temporal, deployments):
        self._instances, self._temporal, self._deployments = rig.instances, temporal, deployments
        self._handles = {}

    async def serve(self, places, first_step="read"):
        """Serves the instances that appear at `places`, until they are healthy."""

        async def start(place):
            await self._instances.until(place, bool)
            self._handles[place] = await self._temporal.start_workflow(
                BareWorkflow.run,
                args=[place, [first_step, "write"]],
                id="/".join((_QUEUE, *place)),
                task_queue=_QUEUE,
                request_eager_start=True,
            )
            await self._instances.until(place, lambda live: "status" in live)

        await side_by_side(places, start, _AT_ONCE)
        for place in places:  # As in the operator, health waits until no creation does.
            await self._deployments.until(place, lambda d: "observedGeneration" in d["status"])
            await self._handles[place].signal(BareWorkflow.take, ["observe"])

    async def update(self, places):
        async def one(place):
            await self._handles[place].signal(BareWorkflow.take, ["read_again", "rewrite"])
            await self._instances.until(place, lambda live: reason(live, "Ready") == "Updated")

        await side_by_side(places, one, _AT_ONCE)


@asynccontextmanager
async def bare_operator(rig):
    temporal = await Client.connect(rig.stack.temporal.address)
    deployments = rig.look_out(Selection("apps/v1", "Deployment"))
    steps = _Steps(rig.kube, workload.write_chart(rig.stack.state_dir / "chart"))
    worker = Worker(
        temporal,
        task_queue=_QUEUE,
        workflows=[BareWorkflow],
        activities=steps.all,
        workflow_runner=UnsandboxedWorkflowRunner(),
    )
    async with worker:
        while not deployments.watch.synced:
            await asyncio.sleep(0.05)
        yield BareOperator(rig, temporal, deployments)
