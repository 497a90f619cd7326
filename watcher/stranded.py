"""Asks Temporal, as part of the sweep, about the workflows in doubt, and replaces the stranded."""

import asyncio
import itertools
import math
import time
from collections.abc import Callable, Collection
from dataclasses import replace

from prometheus_client import Counter

from crds.refs import Subject
from crds.rollout import Phase
from watcher.diagnosis import Diagnosis
from watcher.directory import Directory
from watcher.queue import ROLLOUT, Lane, QueuedSignal
from watcher.temporal import Workflows
from workflows.signals import Cause

BY_THE_SWEEP = "the sweep"

_AT_ONCE = 8
# Besides the workflows with a reason for doubt, each sweep examines this many others.
_SPOT_CHECKS = 50
# This is longer than a workflow may rightly sit still with a change, as when it outwaits another.
_REMINDER_SECONDS = 20
_LONG_WAIT_SECONDS = 8
_WAITING_FOR_A_PERSON = (Phase.WAITING_FOR_APPROVAL, Phase.PAUSED)

REPLACED = Counter(
    "template_operator_workflows_replaced_total", "Workflows that were stranded, and started anew."
)


class Examiner:
    def __init__(self, workflows: Workflows, directory: Directory) -> None:
        self.unanswered: dict[str, float] = {}
        """This tells, by UID, since when a workflow has had a signal that no worker has handled."""
        self._workflows = workflows
        self._directory = directory
        self._signalled: dict[str, QueuedSignal] = {}
        self._reported: set[str] = set()
        self._no_worker_at = -math.inf
        self._examining: list[QueuedSignal] = []
        self._reminded_at: dict[Subject, float] = {}
        self._spot_checked = 0

    def signalled(self, signal: QueuedSignal) -> None:
        """The next sweep makes sure that the workflow has acted on the signal."""
        if signal.kind == ROLLOUT:
            self._reported.add(signal.subject.uid)
        else:
            self._signalled[signal.subject.uid] = signal

    def answered(self, signal: QueuedSignal) -> None:
        """The instance's status has shown the result, so Temporal need not be asked."""
        if self._signalled.get(signal.subject.uid) is signal:
            del self._signalled[signal.subject.uid]

    @property
    def unexamined(self) -> set[str]:
        """Gives the UIDs of the workflows that may not have acted on a signal."""
        return {*self._signalled, *(signal.subject.uid for signal in self._examining)}

    @property
    def finds_no_worker(self) -> bool:
        """Tells whether a workflow has just been found waiting long for a worker."""
        return time.monotonic() - self._no_worker_at < _LONG_WAIT_SECONDS

    def take_over(self, is_unexamined: Callable[[str], bool]) -> None:
        """The next sweep examines the workflows that the last watcher did not get to."""
        for subject, kind in self._directory.subjects.items():
            if is_unexamined(subject.uid):
                self._signalled.setdefault(subject.uid, _doubt(kind, subject))

    async def examine(self, running: Collection[Subject], overdue: Collection[Subject]) -> None:
        """Raises RPCError. The workflows that it did not get to then stay in doubt."""
        wanted, queue = self._directory.subjects, self._directory.queue
        start = self._spot_checked % max(len(wanted), 1)
        self._spot_checked = start + _SPOT_CHECKS
        sample = itertools.islice(itertools.cycle(wanted), start, self._spot_checked)
        unstarted = (s for s in wanted if not (s in running or queue.has_signal_for(wanted[s], s)))
        doubted = {s.uid: _doubt(wanted[s], s) for s in {*sample, *overdue, *unstarted} & {*wanted}}
        signalled, self._signalled = self._signalled, {}
        waiting = self._examining = list((doubted | signalled).values())
        self._reminded_at = {each: at for each, at in self._reminded_at.items() if each in overdue}
        self.unanswered = {uid: at for uid, at in self.unanswered.items() if uid in signalled}
        try:
            await self._keep_rollouts_going()
            while batch := waiting[-_AT_ONCE:]:
                await asyncio.gather(*(self._examine(s, s.subject in overdue) for s in batch))
                del waiting[-_AT_ONCE:]
        finally:
            self._signalled = {each.subject.uid: each for each in waiting} | self._signalled

    async def _keep_rollouts_going(self) -> None:
        """One that waits for a person has nothing to do, unless it has had a report."""
        for template in self._directory.rolling:
            is_idle = template.rollout and template.rollout.phase in _WAITING_FOR_A_PERSON
            if is_idle and template.subject.uid not in self._reported:
                continue
            found = await self._workflows.diagnose(ROLLOUT, template.subject)
            if not found or await self._end_if_stranded(ROLLOUT, template.subject, found):
                self._directory.signal_rollout(template.subject, BY_THE_SWEEP)
            elif found.is_idle:
                self._reported.discard(template.subject.uid)
        self._reported &= {template.subject.uid for template in self._directory.rolling}

    async def _examine(self, signal: QueuedSignal, is_overdue: bool) -> None:
        subject, queue = signal.subject, self._directory.queue
        found = await self._workflows.diagnose(signal.kind, subject)
        earlier = self.unanswered.pop(subject.uid, None)
        if found is None:
            return
        if await self._end_if_stranded(signal.kind, subject, found):
            self._reminded_at.pop(subject, None)
            again = replace(signal, cause=Cause.CHANGE, reason=BY_THE_SWEEP)
            queue.post(replace(again, lane=Lane.URGENT, flow=BY_THE_SWEEP))
        elif found.waiting_since is not None:
            self.unanswered[subject.uid] = min(found.waiting_since, earlier or time.time())
            self._signalled.setdefault(subject.uid, signal)
            if found.waited(_LONG_WAIT_SECONDS):
                self._no_worker_at = time.monotonic()
        elif is_overdue and found.is_idle and subject not in self._reminded_at:
            self._reminded_at[subject] = time.monotonic()
            self._directory.signal_instance(subject, BY_THE_SWEEP, flow=BY_THE_SWEEP)

    async def _end_if_stranded(self, kind: str, subject: Subject, found: Diagnosis) -> bool:
        cause, reminded_at = found.stranded, self._reminded_at.get(subject, math.inf)
        if found.task_queue != self._workflows.task_queue:
            cause = f"it is on the task queue {found.task_queue}"
        elif found.is_idle and time.monotonic() - reminded_at > _REMINDER_SECONDS:
            cause = "it has ignored a change twice"
        if cause:
            await self._workflows.terminate(kind, subject, found.run_id, cause)
            REPLACED.inc()
        return bool(cause)


def _doubt(kind: str, subject: Subject) -> QueuedSignal:
    return QueuedSignal(kind, subject, Cause.CHANGE, BY_THE_SWEEP, Lane.BULK)
