"""A fresh local stack, and a client that learns of changes by watching rather than polling."""

import asyncio
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp
import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import workload
from crds.names import API_VERSION
from crds.refs import ObjectRef
from kube.client import Selection, connect
from kube.watch import Watch
from template_operator.stack.local import LocalStack
from template_operator.stack.operator import OperatorProcess

REQUESTS = "template_operator_api_requests_total"
WAITING = "template_operator_signals_waiting"
_STEPS = "template_operator_step_duration_seconds_count"
_PATIENCE = 3600


def say(message):
    print(f"{time.strftime('%T')} {message}", file=sys.stderr, flush=True)


async def side_by_side(items, work, width):
    queue = iter(items)

    async def drain():
        for item in queue:
            await work(item)

    await asyncio.gather(*(drain() for _ in range(width)))


def reason(obj, type_):
    conditions = obj.get("status", {}).get("conditions", [])
    return next((each["reason"] for each in conditions if each["type"] == type_), None)


def is_ready(obj):
    return obj.get("status", {}).get("phase") == "Ready"


def is_healthy(obj):
    return reason(obj, "Healthy") == "AllHealthy"


def runs_generation(number):
    return lambda obj: obj["status"]["resolvedTemplateRef"]["generation"] == number


class Lookout:
    """The latest state of each object of one kind."""

    def __init__(self, kube, selection, group):
        self.latest = {}
        self._waiters = defaultdict(list)
        self.watch = Watch(kube, selection, self)
        self.watch.start(group)

    async def until(self, place, check):
        """The time at which the object was first seen to pass the check."""
        if place in self.latest and check(self.latest[place]):
            return time.perf_counter()
        seen = asyncio.get_running_loop().create_future()
        self._waiters[place].append((check, seen))
        return await asyncio.wait_for(seen, _PATIENCE)

    async def until_all(self, places, check):
        for place in places:
            await self.until(place, check)
        return time.perf_counter()

    def changed(self, obj):
        place = obj["metadata"]["namespace"], obj["metadata"]["name"]
        obj["metadata"].pop("managedFields", None)
        self.latest[place] = obj
        for check, seen in self._waiters.pop(place, []):
            if seen.cancelled():
                continue
            if check(obj):
                seen.set_result(time.perf_counter())
            else:
                self._waiters[place].append((check, seen))

    def removed(self, obj):
        """Nothing that we wait for is deleted."""

    def listed(self, uids):
        """As `removed`."""

    def health_changed(self):
        """A failing watch shows as a timeout."""


class Rig:
    def __init__(self, stack, kube, group):
        self.stack, self.kube, self.group = stack, kube, group
        self.instances = Lookout(kube, Selection(API_VERSION, "TemplateInstance"), group)
        self.lookouts = [self.instances]
        self.operators = []

    def look_out(self, selection):
        self.lookouts.append(Lookout(self.kube, selection, self.group))
        return self.lookouts[-1]

    async def places(self, prefix, count, per_namespace=workload.PER_NAMESPACE):
        """Their namespaces are made here, outside any measurement."""
        places = workload.places(prefix, count, per_namespace)
        for name in sorted({namespace for namespace, _ in places}):
            await self.kube.create(
                {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
            )
        return places

    async def until_namespace_works(self, name):
        """Kubernetes's controllers have then caught up with the namespaces before it too."""
        while not await self.kube.find(ObjectRef("v1", "ServiceAccount", name, "default")):
            await asyncio.sleep(0.5)

    async def start_operator(self, command="run", *flags):
        operator = OperatorProcess(self.stack, f"{command}-{len(self.operators)}")
        operator.launch([command, *flags])
        self.operators.append(operator)
        await asyncio.to_thread(operator.wait_ready)
        return operator

    async def restart(self, operator, *flags):
        """Does not wait. Returns the time of the start."""
        await asyncio.to_thread(operator.stop)
        started = time.perf_counter()
        operator.launch(["run", *flags])
        return started

    async def until_caught_up(self, operator):
        """The time at which the watcher, since its last start, was seen to have listed all."""
        await asyncio.to_thread(operator.wait_ready)
        while b'"caught up"' not in operator.log.read_bytes().rpartition(b'"started"')[2]:
            await asyncio.sleep(0.2)
        return time.perf_counter()

    async def publish(self, template):
        return await self.kube.apply(template, manager="bench")

    async def create_one(self, place, of="web"):
        """Seconds from creation to Ready."""
        started = time.perf_counter()
        await self.kube.create(workload.instance(*place, of))
        return await self.instances.until(place, is_ready) - started

    async def create_all(self, places, of=lambda place: "web"):
        """Seconds from the first creation until all are Ready."""
        started = time.perf_counter()
        await side_by_side(places, lambda p: self.kube.create(workload.instance(*p, of(p))), 4)
        return await self.instances.until_all(places, is_ready) - started

    async def settle(self, operator, places, quiet=0.3):
        """Until all are healthy, and the operator has nothing left to do."""
        await self.instances.until_all(places, is_healthy)
        last = None
        while True:
            metrics = await scrape(operator)
            now = metrics[_STEPS]
            if now == last and not metrics[WAITING]:
                return
            last = now
            await asyncio.sleep(quiet)

    def cpu_seconds(self):
        plane = self.stack.control_plane
        processes = {
            "API server": plane.api_server,
            "etcd": plane.etcd,
            "controllers": plane.controller_manager,
            "Temporal": self.stack.temporal.process,
        }
        used = Counter({name: cpu_seconds(each.pid) for name, each in processes.items()})
        used["operator"] = sum(
            cpu_seconds(o.process.pid) for o in self.operators if o.process.running
        )
        used["benchmark"] = time.process_time()
        return used


@asynccontextmanager
async def fresh_rig():
    """Each contender gets its own, so that none pays for another's objects."""
    with tempfile.TemporaryDirectory() as folder, LocalStack(Path(folder)) as stack:
        async with connect(str(stack.kubeconfig)) as kube, asyncio.TaskGroup() as group:
            rig = Rig(stack, kube, group)
            try:
                yield rig
            finally:
                for lookout in rig.lookouts:
                    lookout.watch.stop()
                for operator in rig.operators:
                    operator.stop()


async def scrape(operator):
    """Each sample, summed over its labels, and each step's count. The Lease is left out."""
    async with aiohttp.request("GET", f"{operator.url}/metrics") as response:
        families = text_string_to_metric_families(await response.text())
    totals = Counter()
    for sample in (sample for family in families for sample in family.samples):
        if sample.labels.get("resource") != "leases":
            totals[sample.name] += sample.value
        if sample.name == _STEPS:
            totals[sample.labels["step"]] += sample.value
    return totals


def _with_children(pid, measure):
    total, root = 0, psutil.Process(pid)
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += measure(process)
    return total


def cpu_seconds(pid):
    return _with_children(pid, lambda process: sum(process.cpu_times()[:4]))


@asynccontextmanager
async def peak_memory(operator):
    """A list that ends up with the most MiB that were resident, child processes included."""
    peak = [0]

    async def sample():
        while True:
            if operator.process.running:
                with suppress(psutil.NoSuchProcess):
                    resident = _with_children(operator.process.pid, lambda p: p.memory_info().rss)
                    peak[0] = max(peak[0], resident / 2**20)
            await asyncio.sleep(1)

    sampling = asyncio.create_task(sample())
    try:
        yield peak
    finally:
        sampling.cancel()
