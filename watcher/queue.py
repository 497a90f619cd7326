"""Signals waiting to be sent: one per workflow however many events came, the urgent first."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import IntEnum

from prometheus_client import Counter

from crds.refs import Subject
from watcher.backlog import Backlog
from workflows.signals import Cause

ROLLOUT = "Rollout"
"""As the kind of a signal, besides the two kinds of objects."""

_URGENT_SENDERS = 8
_RETRY_SECONDS = 1.0
_SET_ASIDE_SECONDS = 10.0
_MOST_SET_ASIDE = 200
_HEALTH_DELAY = 0.15  # Controllers write a status several times in a row.
# Events of one instance's objects and sources pass freely in a burst, and then once a second.
_BURST, _STEADY_SECONDS = 8, 1.0

SIGNALS = Counter("template_operator_signals_total", "Signals sent to workflows.", ["lane"])


class Lane(IntEnum):
    URGENT = 0
    """Someone is likely waiting for this one instance."""
    BULK = 1
    """One of many, sent only as fast as the workers finish them."""
    HEALTH = 2
    """As BULK. Only `Healthy` can change, so it also waits while many others need a pass."""


@dataclass(slots=True)
class QueuedSignal:
    kind: str
    subject: Subject
    cause: Cause
    reason: str
    lane: Lane
    unfinalized_kinds: tuple[str, ...] = ()
    feedback: bool = False
    late_kinds: tuple[str, ...] = ()
    dependent_namespaces: tuple[str, ...] = ()
    start: bool = False
    """It starts a workflow even for an instance that is gone."""
    first: bool = False
    """It goes ahead of the others in its lane."""
    serial: int = 0
    """The place of its oldest event among all that were posted."""
    failed_at: int | None = None
    """How many signals had been delivered when this one last failed."""

    @property
    def key(self) -> str:
        """One for each workflow. A Template's rollout has one of its own."""
        return self.subject.uid + ROLLOUT * (self.kind == ROLLOUT)

    def merge(self, other: "QueuedSignal") -> None:
        about_sources = [each for each in (self, other) if each.cause >= Cause.SOURCE]
        self.feedback = bool(about_sources) and all(each.feedback for each in about_sources)
        if other.cause > self.cause:
            self.cause, self.reason = other.cause, other.reason
        self.unfinalized_kinds = tuple({*self.unfinalized_kinds, *other.unfinalized_kinds})
        self.start |= other.start
        self.first |= other.first
        self.serial = min(self.serial, other.serial)
        self.late_kinds = tuple({*self.late_kinds, *other.late_kinds})


Deliver = Callable[[QueuedSignal, bool], Awaitable[None]]
"""Sends a signal. With the flag set, it also waits until the workflow has done its work."""


class Undelivered(Exception):
    """Temporal could not be reached."""


class SignalQueue:
    def __init__(self, deliver: Deliver, bulk_senders: int) -> None:
        self.bulk_open = asyncio.Event()
        self.backlog = Backlog()
        self.posted = 0
        """How many events there have been."""
        self._deliver = deliver
        self._senders = [Lane.URGENT] * _URGENT_SENDERS + [Lane.BULK, Lane.HEALTH] * bulk_senders
        self._waiting: dict[str, QueuedSignal] = {}
        self._queues: dict[Lane, asyncio.PriorityQueue[tuple[bool, int, str]]] = {
            lane: asyncio.PriorityQueue() for lane in Lane
        }
        self._serial = itertools.count()
        self._busy_until: dict[str, float] = {}
        self._delayed: set[str] = set()
        self._in_flight: set[int] = set()
        self._sent = 0
        self._set_aside: dict[str, QueuedSignal] = {}
        self._owed: dict[str, str] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    def __contains__(self, uid: str) -> bool:
        return uid in self._waiting

    @property
    def delivered(self) -> int:
        """Temporal has a signal for each of this many first events."""
        undelivered = (*self._in_flight, *(signal.serial for signal in self._waiting.values()))
        return min(undelivered, default=self.posted)

    @property
    def owed(self) -> list[str]:
        """The UIDs of those whose signal Temporal refuses. `delivered` does not wait for them."""
        return sorted(set(self._owed.values()))

    def post(self, signal: QueuedSignal, *, paced: bool = False) -> None:
        """Merges it with one that is waiting. `paced` limits the rate of an endless stream."""
        signal.serial, self.posted = self.posted, self.posted + 1
        self._add(signal, paced=paced)

    def _add(self, signal: QueuedSignal, *, paced: bool = False) -> None:
        uid = signal.key
        waiting = self._waiting.setdefault(uid, signal)
        is_ahead = (signal.lane, not signal.first) < (waiting.lane, not waiting.first)
        is_sooner = is_ahead or (uid in self._delayed and not paced)
        waiting.merge(signal)
        if waiting is not signal and not is_sooner:
            return
        waiting.lane = min(waiting.lane, signal.lane)
        delay = max(self._pace(uid) if paced else 0, _HEALTH_DELAY * (waiting.lane == Lane.HEALTH))
        if delay > 0:
            self._delayed.add(uid)
            asyncio.get_running_loop().call_later(delay, self._enqueue, uid)
        else:
            self._enqueue(uid)

    def forget(self, uid: str) -> None:
        self._busy_until.pop(uid, None)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for lane in self._senders:
                group.create_task(self._send(lane))

    def _enqueue(self, uid: str) -> None:
        self._delayed.discard(uid)
        if signal := self._waiting.get(uid):
            self._queues[signal.lane].put_nowait((not signal.first, next(self._serial), uid))

    def _pace(self, uid: str) -> float:
        now = time.monotonic()
        self._busy_until[uid] = max(self._busy_until.get(uid, now), now) + _STEADY_SECONDS
        return self._busy_until[uid] - now - _BURST * _STEADY_SECONDS

    async def _send(self, lane: Lane) -> None:
        if lane == Lane.BULK:
            await self.bulk_open.wait()
        while True:
            *_, uid = await self._queues[lane].get()
            if lane == Lane.HEALTH:
                await self.backlog.eased()
            signal = self._waiting.get(uid)
            if signal is None or signal.lane != lane or uid in self._delayed:
                continue
            del self._waiting[uid]  # An event from here on needs a signal of its own.
            self._in_flight.add(serial := signal.serial)
            try:
                await self._deliver(signal, lane != Lane.URGENT and not self._queues[lane].empty())
                SIGNALS.labels(lane.name.lower()).inc()
                self._sent += 1
                if uid not in self._set_aside and uid not in self._waiting:
                    self._owed.pop(uid, None)
            except Undelivered:
                await self._retry_later(signal)
            self._in_flight.discard(serial)  # Not if it is cancelled: it may not have arrived.

    async def _retry_later(self, signal: QueuedSignal) -> None:
        """Pauses in an outage. A signal that fails while others arrive is set aside instead.

        One for an instance that is gone is not, since the next watcher could not make up for it.
        """
        is_alone = signal.failed_at is not None and signal.failed_at < self._sent
        has_room = signal.key in self._owed or len(self._owed) < _MOST_SET_ASIDE
        if earlier := self._set_aside.get(signal.key):
            earlier.merge(signal)
        elif is_alone and has_room and not signal.unfinalized_kinds:
            self._set_aside[signal.key], self._owed[signal.key] = signal, signal.subject.uid
            asyncio.get_running_loop().call_later(_SET_ASIDE_SECONDS, self._take_up, signal.key)
        else:
            signal.failed_at = self._sent
            self._add(signal)
            await asyncio.sleep(_RETRY_SECONDS)

    def _take_up(self, key: str) -> None:
        self.post(self._set_aside.pop(key))
