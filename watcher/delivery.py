"""Sends a queued signal with what the watcher knows by then, and awaits the work of a bulk one."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakValueDictionary

from activities.runtime.contracts import Watches
from crds.conditions import Reason
from crds.names import INSTANCE_KIND
from watcher.backlog import Backlog
from watcher.catch_up import until
from watcher.directory import Directory
from watcher.known import KnownInstance
from watcher.object_watches import ObjectWatches
from watcher.queue import Lane, QueuedSignal
from watcher.source_watches import SourceWatches
from watcher.sweep import Sweep
from watcher.temporal import Workflows

_PASS_SECONDS, _OBSERVATION_SECONDS = 0.5, 0.15


@dataclass(frozen=True)
class Delivery:
    workflows: Workflows
    directory: Directory
    objects: ObjectWatches
    sources: SourceWatches
    sweep: Sweep
    backlog: Backlog
    knows_all_instances: Callable[[], bool]
    _turns: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    async def send(self, signal: QueuedSignal, wait: bool) -> None:
        self.sweep.signalled(signal)
        # One at a time for each workflow, or an older word on the watches could be its last.
        async with self._turns.setdefault(signal.key, asyncio.Lock()):
            if known := self.directory.instances.get(signal.subject.uid):
                await self._send_to_instance(signal, known)
            else:
                is_needed = signal.kind != INSTANCE_KIND or signal.start or signal.unfinalized_kinds
                await self.workflows.deliver(signal, Watches(), "", start=bool(is_needed))
        if not wait:
            return
        if known and await self._shows_result(signal, known):
            self.sweep.answered(signal)
        else:
            await self.workflows.wait_until_done(signal)

    async def _send_to_instance(self, signal: QueuedSignal, known: KnownInstance) -> None:
        if known.deleting:  # Its dependents may be listed later.
            await until(self.knows_all_instances)
        signal.dependent_namespaces = self.directory.dependent_namespaces(known.subject)
        watches = Watches(self.objects.unwatched(known.kinds), self.sources.state(known.sources))
        is_new = not (known.phase or known.protected)
        await self.workflows.deliver(signal, watches, known.template, start=True, is_new=is_new)

    async def _shows_result(self, signal: QueuedSignal, before: KnownInstance) -> bool:
        """A result that the status is about to show needs no query, which costs half a pass."""
        uid, instances = before.subject.uid, self.directory.instances
        shows = partial(self.backlog.shows, uid)
        if self._is_outdated(before):
            return await shows(lambda: not self._is_outdated(instances.get(uid)), _PASS_SECONDS)
        if signal.lane == Lane.HEALTH and before.health == Reason.PROGRESSING:
            return await shows(lambda: instances.get(uid) != before, _OBSERVATION_SECONDS)
        return False

    def _is_outdated(self, known: KnownInstance | None) -> bool:
        if known is None or known.deleting:
            return False
        since = known.unhandled_since(self.directory.template_of(known))
        return since is not None or known.turn != known.observed_turn
