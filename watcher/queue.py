"""Queues the signals: one for each workflow, however many events came, and fairly between tenants.

A signal takes one of its lane's slots, and while others wait it keeps the slot until its workflow
has done the work. So a flood waits here, where waiting costs nothing, and not at the workers.
"""

import asyncio
import math
import time
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum

import prometheus_client

from crds.refs import Subject
from workflows.signals import Cause

ROLLOUT = "Rollout"
"""This is the kind of a signal for a rollout's workflow, besides the kinds of objects."""

URGENT_SLOTS = 16
_URGENT_PER_BULK_SLOT = 4  # Whoever adds workers raises the bulk slots, and a flood needs more too.
_LINGER_SECONDS = 0.5  # If nobody wants a slot for this long, it is given back without asking.
_RETRY_SECONDS = 1.0
_EDITING_SECONDS = 2.0  # Someone who has just made an edit is likely to make another.
_SET_ASIDE_SECONDS = 10.0
_MOST_SET_ASIDE = 200
_MOST_NAMESPACES = 1000
_HEALTH_DELAY = 0.15  # Controllers write a status several times in a row.
# Events of one instance's objects and sources pass freely in a burst, and then once a second.
_BURST, _STEADY_SECONDS = 8, 1.0

SIGNALS = prometheus_client.Counter(
    "template_operator_signals_total", "Signals sent to workflows.", ["lane"]
)


class Lane(IntEnum):
    URGENT = 0
    """Someone is likely waiting for this one instance."""
    ROLLOUT = 1
    """It is a turn or a report. While people make edits, each namespace gets few of these slots."""
    BULK = 2
    """The instance is one of many that a start, the sweep or one change concerns."""
    HEALTH = 3
    """Only `Healthy` can change, so this lane gets a single slot while the others are busy."""


@dataclass(slots=True)
class QueuedSignal:
    kind: str
    subject: Subject
    cause: Cause
    reason: str
    lane: Lane
    flow: str = ""
    """The flows of a lane are served in rotation. By default each namespace is one."""
    share: str = ""
    """In the lane for rollouts, the signals with the same share have a limit together."""
    weight: int = 1
    """It takes this many of the urgent slots."""
    unfinalized_kinds: tuple[str, ...] = ()
    applied_as: str = ""
    feedback: bool = False
    late_kinds: tuple[str, ...] = ()
    progress_in: tuple[str, ...] = ()
    dependent_namespaces: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    """A set is to look at its members in these."""
    has_tally: bool = False
    start: bool = False
    """It starts a workflow even for an instance that is gone."""
    serial: int = 0
    """This many events had been posted before its oldest."""
    failed_at: int | None = None
    """This many signals had been delivered when it last failed."""

    @property
    def key(self) -> str:
        return _key_of(self.kind, self.subject)

    def merge(self, other: "QueuedSignal") -> None:
        about_sources = [each for each in (self, other) if each.cause >= Cause.SOURCE]
        self.feedback = bool(about_sources) and all(each.feedback for each in about_sources)
        if other.cause > self.cause:
            self.cause, self.reason = other.cause, other.reason
        if other.lane < self.lane:
            self.lane, self.flow, self.share = other.lane, other.flow, other.share
        self.weight = max(self.weight, other.weight)
        self.unfinalized_kinds = tuple({*self.unfinalized_kinds, *other.unfinalized_kinds})
        self.applied_as = other.applied_as or self.applied_as
        self.late_kinds = tuple({*self.late_kinds, *other.late_kinds})
        is_progress = self.progress_in and other.progress_in
        self.progress_in = tuple({*self.progress_in, *other.progress_in}) if is_progress else ()
        self.namespaces = tuple(dict.fromkeys([*self.namespaces, *other.namespaces]))
        if len(self.namespaces) > _MOST_NAMESPACES:  # A survey covers them all.
            self.cause, self.namespaces = Cause.CHANGE, ()
        self.has_tally |= other.has_tally
        self.start |= other.start
        self.serial = min(self.serial, other.serial)


def _key_of(kind: str, subject: Subject) -> str:
    """There is one key for each workflow."""
    return f"{kind}/{subject.uid}"


Deliver = Callable[[QueuedSignal], Awaitable[Callable[[], Awaitable[None]]]]
"""Sends a signal, and returns a function that waits until the workflow has done its work."""


class Undelivered(Exception):
    """Temporal has not taken the signal."""


class _Lines:
    """Holds the signals of one lane that may be sent, by flow, and those that have a slot."""

    def __init__(self) -> None:
        self.flows: OrderedDict[str, OrderedDict[str, QueuedSignal]] = OrderedDict()
        self.in_slots: dict[str, QueuedSignal] = {}
        self.is_contended = asyncio.Event()

    def add(self, signal: QueuedSignal) -> None:
        self.flows.setdefault(signal.flow, OrderedDict())[signal.key] = signal

    def discard(self, signal: QueuedSignal) -> None:
        if (line := self.flows.get(signal.flow)) and line.pop(signal.key, None) and not line:
            del self.flows[signal.flow]

    def take(self, slots: int, per_share: int, *, keeps_room: bool) -> QueuedSignal | None:
        """Gives a slot to the first signal of the first flow that may have one.

        With `keeps_room`, a flow gets a slot only while it has fewer than are left. So one flood
        gets half of them, each further flood gets less, and there is room for whoever comes next.
        """
        taken: Counter[str] = Counter()
        for signal in self.in_slots.values():
            taken[signal.flow] += signal.weight if keeps_room else 1
        free = slots - taken.total()
        shares = Counter(signal.share for signal in self.in_slots.values() if signal.share)
        for flow, line in self.flows.items() if free > 0 else ():
            signal = next(iter(line.values()))
            if (taken[flow] < free or not keeps_room) and shares[signal.share] < per_share:
                self.flows.move_to_end(flow)
                self.discard(signal)
                self.in_slots[signal.key] = signal
                return signal
        return None


class SignalQueue:
    def __init__(self, deliver: Deliver, bulk_slots: int) -> None:
        self.is_bulk_open = False
        self.posted = 0
        """There have been this many events."""
        self._deliver = deliver
        self._bulk_slots = bulk_slots
        self._lanes = {lane: _Lines() for lane in Lane}
        self._news = asyncio.Event()
        self._waiting: dict[str, QueuedSignal] = {}
        self._sending: dict[str, QueuedSignal] = {}
        self._busy_until: dict[str, float] = {}
        self._delayed: set[str] = set()
        self._sent = 0
        self._edited_at = -math.inf
        self._set_aside: dict[str, QueuedSignal] = {}
        self._owed: dict[str, str] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    def has_signal_for(self, kind: str, subject: Subject) -> bool:
        return _key_of(kind, subject) in self._waiting

    @property
    def delivered(self) -> int:
        """Temporal has a signal for each of this many first events."""
        undelivered = (*self._sending.values(), *self._waiting.values())
        return min((signal.serial for signal in undelivered), default=self.posted)

    @property
    def owed(self) -> list[str]:
        """Lists the UIDs whose signal Temporal refuses. `delivered` does not wait for those."""
        return sorted(set(self._owed.values()))

    def post(self, signal: QueuedSignal, *, paced: bool = False) -> None:
        """Merges the signal with one that waits. `paced` limits the rate of an endless stream."""
        signal.flow = signal.flow or signal.subject.namespace
        signal.serial, self.posted = self.posted, self.posted + 1
        if (signal.lane, signal.cause) == (Lane.URGENT, Cause.CHANGE):
            self._edited_at = time.monotonic()
        self._add(signal, paced=paced)

    def open_bulk(self) -> None:
        self.is_bulk_open = True
        self._news.set()

    def forget(self, kind: str, subject: Subject) -> None:
        self._busy_until.pop(_key_of(kind, subject), None)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                for lane, lines in self._lanes.items():
                    while signal := lines.take(
                        self._slots_of(lane), self._rollout_share, keeps_room=lane == Lane.URGENT
                    ):
                        self._sending[signal.key] = self._waiting.pop(signal.key)
                        group.create_task(self._serve(signal, lines))
                    if lines.flows:
                        lines.is_contended.set()
                    else:
                        lines.is_contended.clear()
                await self._news.wait()
                self._news.clear()

    def _slots_of(self, lane: Lane) -> int:
        if lane in (Lane.URGENT, Lane.ROLLOUT):
            return max(URGENT_SLOTS, _URGENT_PER_BULK_SLOT * self._bulk_slots)
        if lane == Lane.BULK:
            return self._bulk_slots if self.is_bulk_open else 0
        is_busy = self._lanes[Lane.URGENT].flows or self._lanes[Lane.BULK].flows
        return 1 if is_busy else self._bulk_slots

    @property
    def _rollout_share(self) -> int:
        is_busy = time.monotonic() - self._edited_at < _EDITING_SECONDS
        return self._slots_of(Lane.ROLLOUT) // (URGENT_SLOTS if is_busy else 2)

    def _add(self, signal: QueuedSignal, *, paced: bool = False) -> None:
        key = signal.key
        if waiting := self._waiting.get(key):
            is_sooner = signal.lane < waiting.lane or (key in self._delayed and not paced)
            if is_sooner:
                self._lanes[waiting.lane].discard(waiting)
            waiting.merge(signal)
            if not is_sooner:
                return
        lane = self._waiting.setdefault(key, signal).lane
        if (
            delay := max(self._pace(key) if paced else 0, _HEALTH_DELAY * (lane == Lane.HEALTH))
        ) > 0:
            self._delayed.add(key)
            asyncio.get_running_loop().call_later(delay, self._line_up, key)
        else:
            self._line_up(key)

    def _line_up(self, key: str) -> None:
        """A workflow gets one signal at a time, or older news of the watches could come last."""
        self._delayed.discard(key)
        if (signal := self._waiting.get(key)) and key not in self._sending:
            self._lanes[signal.lane].add(signal)
            self._news.set()

    def _pace(self, key: str) -> float:
        now = time.monotonic()
        self._busy_until[key] = max(self._busy_until.get(key, now), now) + _STEADY_SECONDS
        return self._busy_until[key] - now - _BURST * _STEADY_SECONDS

    async def _serve(self, signal: QueuedSignal, lines: _Lines) -> None:
        key, until_done = signal.key, None
        try:
            until_done = await self._deliver(signal)
            SIGNALS.labels(signal.lane.name.lower()).inc()
            self._sent += 1
            if key not in self._set_aside and key not in self._waiting:
                self._owed.pop(key, None)
        except Undelivered:
            await self._retry_later(signal)
        del self._sending[key]  # It stays there if this is cancelled, as it may not have arrived.
        if key not in self._delayed:
            self._line_up(key)
        if until_done:
            with suppress(TimeoutError):
                await asyncio.wait_for(lines.is_contended.wait(), _LINGER_SECONDS)
                await until_done()
        if lines.in_slots.get(key) is signal:  # A newer signal for the workflow may have the slot.
            del lines.in_slots[key]
            self._news.set()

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
