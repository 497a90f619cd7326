"""Each signal replaces what its workflow knows of the watches, so the newest must come last."""

import asyncio
from types import SimpleNamespace

from activities.runtime.contracts.instances import WatchState
from crds.names import INSTANCE_KIND
from crds.refs import subject_of
from tests.cluster.support import key_ref
from tests.support.manifests import instance
from watcher.kind_watches import Coverage
from watcher.queue import Lane, QueuedSignal
from watcher.watcher import Watcher
from workflows.signals import Cause


async def test_a_slow_signal_is_overtaken_only_by_those_for_other_workflows():
    async def deliver(signal, watches, *_, **__):
        if watches.sources == WatchState.PENDING:
            sent.set()
            await answered.wait()
        arrived.put_nowait((signal.subject.name, watches.sources))

    def create(name):
        obj = instance(name, "team", "app", parameters=[key_ref("a", "ConfigMap", "source")])
        obj["metadata"] |= {"uid": name, "generation": 1, "creationTimestamp": "2026-01-01T00:00Z"}
        watcher.instances.changed(obj)
        watcher.queue.post(
            QueuedSignal(INSTANCE_KIND, subject_of(obj), Cause.CHANGE, "", Lane.URGENT)
        )

    sent, answered, arrived = asyncio.Event(), asyncio.Event(), asyncio.Queue()
    temporal = SimpleNamespace(deliver=deliver)
    watcher = Watcher(None, temporal, namespace="", trusts=bool, sweep_seconds=60, bulk_slots=1)
    running = asyncio.create_task(watcher.queue.run())
    create("app")
    await sent.wait()
    watcher._sources.coverage["/v1/ConfigMap"] = Coverage.WATCHED
    create("app")
    create("other")
    assert await arrived.get() == ("other", WatchState.ACTIVE)

    answered.set()

    assert [await arrived.get(), await arrived.get()] == [
        ("app", WatchState.PENDING),
        ("app", WatchState.ACTIVE),
    ]
    running.cancel()
