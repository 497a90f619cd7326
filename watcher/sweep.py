"""The periodic check that every instance and Template has a workflow, and that it works."""

import asyncio
import itertools
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import replace

import structlog
from prometheus_client import Counter
from temporalio.service import RPCError

from crds.names import INSTANCE_KIND, REVISIONS_LABEL, SAVED_RENDER_LABEL, TEMPLATE_KIND
from crds.refs import Subject
from kube.client import Client, Selection
from kube.errors import KubeError
from objects.ownership import annotations_of, labels_of
from watcher.diagnosis import Diagnosis
from watcher.directory import Directory
from watcher.queue import ROLLOUT, Lane, QueuedSignal, SignalQueue
from watcher.temporal import Workflows
from workflows.signals import Cause

_AT_ONCE = 8
# Besides those with a reason for doubt, each sweep examines this many in turn.
_SPOT_CHECKS = 50
_SWEEPS_PER_RECORD_SEARCH = 10
# Longer than a workflow may rightly sit still with a change, as when it outwaits a predecessor.
_REMINDER_SECONDS = 20
_REASON = "the sweep"

REPLACED = Counter(
    "template_operator_workflows_replaced_total", "Workflows that were stranded, and started anew."
)

log = structlog.get_logger()


class Sweep:
    def __init__(
        self,
        kube: Client,
        workflows: Workflows,
        directory: Directory,
        queue: SignalQueue,
        namespace: str,
        seconds: float,
    ) -> None:
        self.seconds = seconds
        self.unanswered: dict[str, float] = {}
        """By UID: since when a workflow has had a signal that no worker has handled."""
        self._kube = kube
        self._workflows = workflows
        self._directory = directory
        self._queue = queue
        self._namespace = namespace
        self._signalled: dict[str, QueuedSignal] = {}
        self._examining: list[QueuedSignal] = []
        self._reminded_at: dict[str, float] = {}
        self._count = 0

    def signalled(self, signal: QueuedSignal) -> None:
        """The next sweep makes sure that the workflow has acted on it."""
        if signal.kind != ROLLOUT:  # Each sweep examines those anyway.
            self._signalled[signal.subject.uid] = signal

    def answered(self, signal: QueuedSignal) -> None:
        """The instance's status has shown that, so Temporal need not be asked."""
        if self._signalled.get(signal.subject.uid) is signal:
            del self._signalled[signal.subject.uid]

    @property
    def unexamined(self) -> set[str]:
        """The UIDs of those that may not have acted on a signal."""
        return {*self._signalled, *(signal.subject.uid for signal in self._examining)}

    def take_over(self, is_unexamined: Callable[[str], bool]) -> None:
        """The next sweep examines those that the last watcher did not get to."""
        for subject, kind in self._wanted().items():
            if is_unexamined(subject.uid):
                self._signalled.setdefault(subject.uid, _doubt(kind, subject))

    async def start_missing(self) -> None:
        """Ahead of the first sweep, as Temporal's database may have gone with the last watcher."""
        with suppress(RPCError):
            self._start_and_end(await self._running())

    async def run(self) -> None:
        try:
            running = await self._running()
            await self._workflows.attributes.look_again()
            await self._keep_rollouts_going()
            await self._replace_stranded(running)
        except RPCError as error:
            log.warning("can't check the workflows", error=error.message)
            return
        self._start_and_end(running)
        if self._count % _SWEEPS_PER_RECORD_SEARCH == 0:
            await self._remove_stale_records()
        self._count += 1

    async def _running(self) -> dict[Subject, str]:
        """The subjects that have a workflow, each under its full name if it still exists."""
        running = await self._workflows.running()
        by_uid = {subject.uid: subject for subject in self._wanted()}
        return {by_uid.get(subject.uid, subject): kind for subject, kind in running.items()}

    def _wanted(self) -> dict[Subject, str]:
        wanted = {known.subject: INSTANCE_KIND for known in self._directory.instances.values()}
        return wanted | {each.subject: TEMPLATE_KIND for each in self._directory.templates.values()}

    async def _keep_rollouts_going(self) -> None:
        for template in list(self._directory.templates.values()):
            if not (template.rollout and template.rollout.needs_workflow):
                continue
            found = await self._workflows.diagnose(ROLLOUT, template.subject)
            if found and (cause := self._why_stranded(found, template.subject, is_overdue=False)):
                await self._workflows.terminate(ROLLOUT, template.subject, found.run_id, cause)
                REPLACED.inc()
                found = None
            if found is None:
                self._directory.signal_rollout(template.subject, _REASON)

    def _start_and_end(self, running: dict[Subject, str]) -> None:
        """Starts the workflows that someone ended, and ends those whose subject is gone."""
        wanted = self._wanted()
        for subject, kind in wanted.items() ^ running.items():
            if subject.uid not in self._queue:
                # The least signal will do: a new workflow begins with a pass by itself.
                cause = Cause.STATUS if subject in wanted else Cause.CHANGE
                self._queue.post(QueuedSignal(kind, subject, cause, _REASON, Lane.BULK))

    async def _replace_stranded(self, running: dict[Subject, str]) -> None:
        wanted = self._wanted()
        overdue = self._overdue()
        start = self._count * _SPOT_CHECKS % max(len(wanted), 1)
        in_turn = itertools.islice(itertools.cycle(wanted), start, start + _SPOT_CHECKS)
        unstarted = (each for each in wanted.keys() - running.keys() if each.uid not in self._queue)
        doubted = {*in_turn, *overdue, *unstarted}
        suspects = {each.uid: _doubt(wanted[each], each) for each in doubted}
        signalled, self._signalled = self._signalled, {}
        waiting = self._examining = list((suspects | signalled).values())
        overdue_uids = {subject.uid for subject in overdue}
        self._reminded_at = {
            uid: at for uid, at in self._reminded_at.items() if uid in overdue_uids
        }
        self.unanswered = {uid: at for uid, at in self.unanswered.items() if uid in signalled}
        try:
            while batch := waiting[-_AT_ONCE:]:
                await asyncio.gather(*(self._examine(s, s.subject in overdue) for s in batch))
                del waiting[-_AT_ONCE:]
        finally:
            self._signalled = {each.subject.uid: each for each in waiting} | self._signalled

    def _overdue(self) -> set[Subject]:
        """The instances whose status has lacked a change for a whole sweep."""
        return {
            known.subject
            for known in self._directory.instances.values()
            if (since := known.unhandled_since(self._directory.template_of(known))) is not None
            and time.time() - since > self.seconds
            and known.subject.uid not in self._queue
        }

    async def _examine(self, signal: QueuedSignal, is_overdue: bool) -> None:
        kind, subject = signal.kind, signal.subject
        found = await self._workflows.diagnose(kind, subject)
        earlier = self.unanswered.pop(subject.uid, None)
        if found is None:
            return
        if cause := self._why_stranded(found, subject, is_overdue):
            await self._workflows.terminate(kind, subject, found.run_id, cause)
            REPLACED.inc()
            self._reminded_at.pop(subject.uid, None)
            self._queue.post(
                replace(signal, cause=Cause.CHANGE, reason=_REASON, lane=Lane.BULK, first=True)
            )
        elif found.waiting_since is not None:
            self.unanswered[subject.uid] = min(found.waiting_since, earlier or time.time())
            self._signalled.setdefault(subject.uid, signal)
        elif is_overdue and found.is_idle and subject.uid not in self._reminded_at:
            self._reminded_at[subject.uid] = time.monotonic()
            self._directory.signal_instance(subject, _REASON, Lane.BULK, first=True)

    def _why_stranded(self, found: Diagnosis, subject: Subject, is_overdue: bool) -> str:
        if found.task_queue != self._workflows.task_queue:
            return f"it is on the task queue {found.task_queue}"
        reminded_at = self._reminded_at.get(subject.uid, math.inf)
        if is_overdue and found.is_idle and time.monotonic() - reminded_at > _REMINDER_SECONDS:
            return "it has ignored a change twice"
        return found.stranded

    async def _remove_stale_records(self) -> None:
        """A workflow that finds its subject gone discards its Secrets, and ends."""
        async for subject in self._subjects_of(SAVED_RENDER_LABEL):
            if subject.uid not in self._directory.instances:
                self._directory.signal_instance(subject, _REASON, Lane.BULK, start=True)
        async for subject in self._subjects_of(REVISIONS_LABEL):
            if subject.uid not in self._directory.templates:
                self._directory.signal_template(subject, _REASON, Lane.BULK)

    async def _subjects_of(self, label: str) -> AsyncIterator[Subject]:
        selection = Selection("v1", "Secret", self._namespace, label, metadata_only=True)
        with suppress(KubeError):
            async for page in self._kube.pages(selection):
                for secret in page["items"]:
                    namespace, _, name = annotations_of(secret).get(label, "").partition("/")
                    if name:
                        yield Subject(namespace, name, labels_of(secret)[label])


def _doubt(kind: str, subject: Subject) -> QueuedSignal:
    return QueuedSignal(kind, subject, Cause.CHANGE, _REASON, Lane.BULK)
