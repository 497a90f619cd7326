"""Keeps a step that has been superseded from writing.

A paused worker may wake long after another has taken over its step. Every write and delete names
the version of the object that it was decided on. So it is enough that each such version was read
before the step last made sure that it is current, and that its successor gives a new version to
every object that the step may still write. The inventory's `pendingWrite` tells it which.
"""

import asyncio
import time
from dataclasses import replace

from activities.read.basis import still_holds
from activities.read.lookups import lookups_hold
from activities.store.record import InstanceRecord
from activities.target.target import Target

# A create has no precondition, so a step makes sure this often that it is current.
_RECENT_SECONDS = 2.0


class Fence:
    """Counts each conditional write of the instance as a check. Callers share a check."""

    def __init__(self, record: InstanceRecord) -> None:
        self._record = record
        self._checking = asyncio.Lock()

    async def check_since(self, moment: float) -> None:
        """Raises unless the step was current at some time after `moment`."""
        async with self._checking:
            if self._record.confirmed_at < moment:
                await self._record.reload()


def recently() -> float:
    return time.monotonic() - _RECENT_SECONDS


class Outdated(Exception):
    """An input has changed since the apply, so its orphans may be wanted again."""


class PruneFence(Fence):
    """Also requires that the orphans were named under the current inputs.

    A change normally cancels the prune, but its signal may be queued, or no watcher running.
    """

    def __init__(self, target: Target, record: InstanceRecord, inputs_digest: str) -> None:
        super().__init__(record)
        self._target = target
        self._inputs_digest = inputs_digest
        self._checked_at = 0.0

    async def check_since(self, moment: float) -> None:
        async with self._checking:
            if self._checked_at < moment:
                began = time.monotonic()
                await self._record.reload()
                target = replace(self._target, owner=self._record.instance)
                holds = await still_holds(target.tools, target.owner, self._inputs_digest)
                if not (holds and await lookups_hold(target)):
                    raise Outdated
                self._checked_at = began
