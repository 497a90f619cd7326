"""Decides which instances need a pass when a watcher starts. Their watches decide on more."""

import asyncio
import math
import time
from collections.abc import Callable

from crds.base import Json
from watcher.directory import Directory
from watcher.known import KnownInstance
from watcher.queue import Lane

AT_START = "the watcher started"


class CatchUp:
    def __init__(self, directory: Directory) -> None:
        self._is_done = False
        self._directory = directory
        self._changed: set[str] = set()

    def missed(self, obj: Json) -> None:
        """Notes an instance, a Template or a namespace that has changed since the checkpoint."""
        self.changed(obj["metadata"]["name" if obj["kind"] == "Namespace" else "uid"])

    def changed(self, key: str) -> None:
        """Notes a UID or a namespace's name. The instances concerned may not be listed yet."""
        if not self._is_done:
            self._changed.add(key)

    def signal(self, *, has_checkpoint: bool) -> None:
        """Signals all that need a pass. The awaited share one urgent flow, so edits have room."""
        for known in self._directory.instances.values():
            is_awaited = known.behind or known.deleting or known.turn != known.observed_turn
            if is_awaited or not (has_checkpoint and self._is_unchanged(known)):
                lane = Lane.URGENT if is_awaited else Lane.BULK
                self._directory.signal_instance(known.subject, AT_START, lane, flow=AT_START)
        self._changed, self._is_done = set(), True

    def _is_unchanged(self, known: KnownInstance) -> bool:
        """An instance that fails or waits never counts, since any change may have mended it."""
        template = self._directory.template_of(known)
        if template is None or known.phase != "Ready":
            return False
        inputs = known.subject.uid, template.subject.uid, known.subject.namespace
        return self._changed.isdisjoint(inputs)


async def until(condition: Callable[[], bool], longest: float = math.inf) -> None:
    """Polls the condition. That is cheap enough for what is awaited only at a start."""
    deadline = time.monotonic() + longest
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
