"""Each signal replaces what its workflow knows of the watches, so the newest must come last."""

import asyncio
from types import SimpleNamespace

from activities.runtime.contracts import WatchState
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
            await answered.wait()
        arrived.append((signal.subject.name, watches.sources))

    async def send(name):
        obj = instance(name, "team", "app", parameters=[key_ref("a", "ConfigMap", "source")])
        obj["metadata"] |= {"uid": name, "generation": 1, "creationTimestamp": "2026-01-01T00:00Z"}
        watcher.instances.changed(obj)
        signal = QueuedSignal(INSTANCE_KIND, subject_of(obj), Cause.CHANGE, "", Lane.URGENT)
        sending.append(asyncio.create_task(watcher._deliver(signal, False)))
        await asyncio.sleep(0)

    answered, arrived, sending = asyncio.Event(), [], []
    temporal = SimpleNamespace(deliver=deliver)
    watcher = Watcher(None, temporal, namespace="", sweep_seconds=60, bulk_senders=1)
    await send("app")
    watcher._sources.coverage["/v1/ConfigMap"] = Coverage.WATCHED
    await send("app")
    await send("other")

    answered.set()
    await asyncio.gather(*sending)

    assert arrived == [
        ("other", WatchState.ACTIVE),
        ("app", WatchState.PENDING),
        ("app", WatchState.ACTIVE),
    ]
