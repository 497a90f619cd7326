"""Keeps one namespace's slow steps from taking all of a worker's capacity."""

import asyncio
import time
import weakref
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_TIMEOUTS_TO_BE_SLOW = 4
_REMEMBERED_SECONDS = 300


class NamespaceShares:
    """A local activity holds one of the few workflow task slots. A regular one can queue here."""

    def __init__(self, per_namespace: int, in_all: int) -> None:
        self._per_namespace = per_namespace
        self._all = asyncio.Semaphore(in_all)
        self._shares: weakref.WeakValueDictionary[str, asyncio.Semaphore] = (
            weakref.WeakValueDictionary()
        )
        self._timeouts: dict[str, list[float]] = {}

    def is_slow(self, namespace: str) -> bool:
        """Tells whether its local activities have lately run out of time, as more would."""
        times = self._timeouts.get(namespace, [])
        return len(times) == _TIMEOUTS_TO_BE_SLOW and _is_recent(times[0])

    def timed_out(self, namespace: str) -> None:
        times = [*self._timeouts.get(namespace, []), time.monotonic()]
        self._timeouts = {key: kept for key, kept in self._timeouts.items() if _is_recent(kept[-1])}
        self._timeouts[namespace] = times[-_TIMEOUTS_TO_BE_SLOW:]

    @asynccontextmanager
    async def slot(self, namespace: str) -> AsyncIterator[None]:
        """Waits until a regular activity of the namespace may run."""
        share = self._shares.setdefault(namespace, asyncio.Semaphore(self._per_namespace))
        async with share, self._all:
            yield


def _is_recent(moment: float) -> bool:
    return time.monotonic() - moment < _REMEMBERED_SECONDS
