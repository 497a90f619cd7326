"""The sweep is the watcher's one periodic audit. It compares what exists with what was handled.

Events do the work. The sweep finds what no event shows, or what was lost after its event.
"""

import time
import zlib
from collections.abc import AsyncIterator
from contextlib import suppress

import structlog
from temporalio.service import RPCError

from crds.names import INSTANCE_KIND, REVISIONS_LABEL, SAVED_RENDER_LABEL
from crds.refs import Subject
from kube.client import Client, Selection
from kube.errors import KubeError
from objects.ownership import annotations_of, labels_of
from watcher.directory import Directory
from watcher.known import KnownInstance
from watcher.queue import ROLLOUT, Lane, QueuedSignal
from watcher.stranded import BY_THE_SWEEP, Examiner
from watcher.temporal import Workflows
from workflows.signals import Cause

_SWEEPS_PER_RECORD_SEARCH = 10

log = structlog.get_logger()


def is_resync_due(uid: str, since: float, now: float, interval: float) -> bool:
    """Each instance has its own moment on the clock, so that no restart puts its resync off."""
    offset = zlib.crc32(uid.encode()) / 2**32 * interval
    return bool(interval) and (now - offset) // interval > (since - offset) // interval


class Sweep:
    def __init__(
        self,
        kube: Client,
        workflows: Workflows,
        directory: Directory,
        namespace: str,
        seconds: float,
        resync_seconds: float,
    ) -> None:
        self.seconds = seconds
        self.examiner = Examiner(workflows, directory)
        self._kube = kube
        self._workflows = workflows
        self._directory = directory
        self._namespace = namespace
        self._resync_seconds = resync_seconds
        self._swept_at = time.time()
        self._unfinished: dict[str, KnownInstance] = {}
        self._count = 0

    async def run(self) -> None:
        overdue = self._check_instances()
        try:
            running = await self._running()
            await self._workflows.attributes.look_again()
            await self.examiner.examine({s for s, kind in running if kind != ROLLOUT}, overdue)
        except RPCError as error:
            log.warning("can't check the workflows", error=error.message)
            return
        self._start_and_end(running)
        if self._count % _SWEEPS_PER_RECORD_SEARCH == 0:
            await self._remove_stale_records()
        self._count += 1

    async def start_missing(self) -> None:
        """Runs before the first sweep, as Temporal's database may have gone with a watcher."""
        with suppress(RPCError):
            self._start_and_end(await self._running())

    def _check_instances(self) -> set[Subject]:
        """Signals by what each status shows, and returns those whose change is overdue."""
        directory, overdue, unfinished = self._directory, set(), {}
        since, self._swept_at = self._swept_at, time.time()
        for uid, known in directory.instances.items():
            if (changed_at := directory.unhandled_since(known)) is not None:
                is_queued = directory.queue.has_signal_for(INSTANCE_KIND, known.subject)
                if self._swept_at - changed_at > self.seconds and not is_queued:
                    overdue.add(known.subject)
            elif known.shows_work and not known.deleting:
                # An attempt that Temporal has given up can still write the status, and no workflow
                # hears its result. So the workflow compares itself with each such status, once.
                unfinished[uid] = known
                if self._unfinished.get(uid) is not known:
                    directory.signal_health(known.subject, "the status shows unfinished work")
            # The resync finds what no watch reports, such as a change of a `lookup`.
            if is_resync_due(uid, since, self._swept_at, self._resync_seconds):
                directory.signal_instance(known.subject, "a periodic check was due", Lane.BULK)
        for uid, the_set in directory.sets.items():
            if is_resync_due(uid, since, self._swept_at, self._resync_seconds):
                directory.signal_set(the_set.subject, Cause.CHANGE, "a periodic check was due")
        self._unfinished = unfinished
        return overdue

    async def _running(self) -> set[tuple[Subject, str]]:
        """Returns the subject and kind of each workflow, by its full name if it still exists."""
        running = await self._workflows.running()
        by_uid = {subject.uid: subject for subject in self._directory.subjects}
        return {(by_uid.get(subject.uid, subject), kind) for subject, kind in running}

    def _start_and_end(self, running: set[tuple[Subject, str]]) -> None:
        """Starts the workflows that someone has ended, and ends those that have no more work."""
        subjects, queue = self._directory.subjects, self._directory.queue
        wanted = {*subjects.items(), *((each.subject, ROLLOUT) for each in self._directory.rolling)}
        for subject, kind in wanted ^ running:
            if kind == ROLLOUT:
                self._directory.signal_rollout(subject, BY_THE_SWEEP)
            elif not queue.has_signal_for(kind, subject):
                # The least signal will do, since a new workflow begins with a pass by itself.
                cause = Cause.STATUS if subject in subjects else Cause.CHANGE
                queue.post(QueuedSignal(kind, subject, cause, BY_THE_SWEEP, Lane.BULK))

    async def _remove_stale_records(self) -> None:
        """A workflow that finds its subject gone discards its Secrets, and ends."""
        async for subject in self._subjects_of(SAVED_RENDER_LABEL):
            if subject.uid not in self._directory.instances:
                self._directory.signal_instance(subject, BY_THE_SWEEP, Lane.BULK, start=True)
        if self._directory.awaits_sets:  # A set's records would pass for those of a lost Template.
            return
        async for subject in self._subjects_of(REVISIONS_LABEL):
            if self._directory.rolled(subject.uid) is None:
                self._directory.signal_template(subject, BY_THE_SWEEP, Lane.BULK)

    async def _subjects_of(self, label: str) -> AsyncIterator[Subject]:
        selection = Selection("v1", "Secret", self._namespace, label, metadata_only=True)
        with suppress(KubeError):
            async for page in self._kube.pages(selection):
                for secret in page["items"]:
                    namespace, _, name = annotations_of(secret).get(label, "").partition("/")
                    if name:
                        yield Subject(namespace, name, labels_of(secret)[label])
