"""Sends a queued signal with what the watcher knows by then, and tells when its work is done."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from activities.runtime.contracts.instances import Watches
from crds.conditions import Reason
from crds.names import INSTANCE_KIND, SET_KIND, TEMPLATE_KIND
from sets.tally import Tally
from watcher.accounts import Accounts
from watcher.catch_up import until
from watcher.directory import Directory
from watcher.known import KnownInstance
from watcher.object_watches import ObjectWatches
from watcher.queue import ROLLOUT, Lane, QueuedSignal
from watcher.reporter import Reporter
from watcher.source_watches import SourceWatches
from watcher.stranded import Examiner
from watcher.temporal import Workflows
from workflows.signals import Cause

_PASS_SECONDS, _OBSERVATION_SECONDS = 0.5, 0.3
_URGENT_PASS_SECONDS = 2.0  # Many urgent passes run at once, so each takes longer.


@dataclass(frozen=True)
class Delivery:
    workflows: Workflows
    directory: Directory
    objects: ObjectWatches
    sources: SourceWatches
    accounts: Accounts
    examiner: Examiner
    reporter: Reporter
    tally_of: Callable[[str], Tally | None]
    knows_all_instances: Callable[[], bool]
    is_watching: Callable[[], bool]
    _changes: dict[str, asyncio.Event] = field(default_factory=dict)

    async def send(self, signal: QueuedSignal) -> Callable[[], Awaitable[None]]:
        self.examiner.signalled(signal)
        if signal.kind == ROLLOUT:
            await until(self.is_watching)  # A report that is outdated would be false evidence.
            report = self.reporter.report_on(signal.subject.uid)
            kind = SET_KIND if signal.subject.uid in self.directory.sets else TEMPLATE_KIND
            await self.workflows.deliver_report(signal.subject, kind, report)
            return partial(self.workflows.wait_until_done, signal)
        if signal.kind == SET_KIND:
            await until(self.is_watching)
            # A member that joins does not wait for a count of all others, which follows by itself.
            is_counted = signal.cause != Cause.SOURCE or signal.has_tally
            tally = self.tally_of(signal.subject.uid) if is_counted else None
            await self.workflows.deliver_to_set(signal, tally)
            return partial(self.workflows.wait_until_done, signal)
        known = self.directory.instances.get(signal.subject.uid)
        if known is None:
            is_needed = signal.kind != INSTANCE_KIND or signal.start or signal.unfinalized_kinds
            await self.workflows.deliver(signal, Watches(), "", start=bool(is_needed))
            return partial(self.workflows.wait_until_done, signal)
        if known.deleting:  # Its dependents may be listed later.
            await until(self.knows_all_instances)
        signal.dependent_namespaces = self.directory.dependent_namespaces(known.subject)
        watches = Watches(
            self.objects.unwatched(known.kinds),
            self.sources.state(known.sources),
            self.accounts.existing_for(known),
        )
        is_new = not (known.phase or known.protected)
        await self.workflows.deliver(signal, watches, known.template, start=True, is_new=is_new)
        return partial(self._until_done, signal, known)

    def instance_changed(self, uid: str) -> None:
        if change := self._changes.pop(uid, None):
            change.set()

    async def _until_done(self, signal: QueuedSignal, before: KnownInstance) -> None:
        """A result that the status is about to show needs no question to Temporal."""
        uid, is_shown = before.subject.uid, False
        if self._is_outdated(before):
            seconds = _URGENT_PASS_SECONDS if signal.lane == Lane.URGENT else _PASS_SECONDS
            is_shown = await self._shows(uid, lambda now: not self._is_outdated(now), seconds)
        elif signal.lane == Lane.HEALTH and before.health == Reason.PROGRESSING:
            is_shown = await self._shows(uid, lambda now: now != before, _OBSERVATION_SECONDS)
        if is_shown:
            self.examiner.answered(signal)
        else:
            await self.workflows.wait_until_done(signal)

    async def _shows(
        self, uid: str, is_done: Callable[[KnownInstance], bool], seconds: float
    ) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while (known := self.directory.instances.get(uid)) and not is_done(known):
                    await self._changes.setdefault(uid, asyncio.Event()).wait()
                return True
        return False

    def _is_outdated(self, known: KnownInstance) -> bool:
        if known.deleting:
            return known.protected
        is_unhandled = self.directory.unhandled_since(known) is not None
        return is_unhandled or known.turn != known.observed_turn
