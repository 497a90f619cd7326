"""Keeps all renders together within the container's memory.

Each render has a limit of its own, but ten at that limit would get the whole container killed. Most
need little, so they are not counted in advance. The largest is stopped when memory runs short.
"""

import asyncio
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from rendering import limits
from rendering.sandbox.process import Process
from rendering.sandbox.process_limits import resident_bytes

_CHECK_SECONDS = 0.05
# The renders can take about this much between two checks.
MARGIN = 192 * limits.MIB


@dataclass(eq=False)
class Claim:
    is_spared: bool
    was_stopped: bool = False


class MemoryBudget:
    def __init__(self, limit: int | None) -> None:
        """`limit` is for this process and all below it. None stands for no limit."""
        self.second_try = asyncio.Lock()
        """A job that was stopped holds this for its next try, in which it is spared."""
        self._limit = limit
        self._running: dict[Claim, Process] = {}
        self._timer: asyncio.TimerHandle | None = None

    @contextmanager
    def watching(self, process: Process, claim: Claim) -> Iterator[None]:
        self._running[claim] = process
        self._check_soon()
        try:
            yield
        finally:
            self._running.pop(claim, None)

    def _check_soon(self) -> None:
        if self._limit and self._running and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_CHECK_SECONDS, self._check)

    def _check(self) -> None:
        """A job that runs alone is left to its own limit, so that one always gets to its end."""
        assert self._limit is not None
        self._timer = None
        if len(self._running) > 1:
            memory = _memory_by_process()
            excess = memory[os.getpid()] - (self._limit - MARGIN)
            sizes = {claim: memory[process.pid] for claim, process in self._running.items()}
            for claim in sorted(sizes, key=sizes.__getitem__, reverse=True):
                if excess > 0 and len(self._running) > 1 and not claim.is_spared:
                    claim.was_stopped, excess = True, excess - sizes[claim]
                    self._running.pop(claim).kill()
        self._check_soon()


def container_limit() -> int | None:
    """The memory limit of the cgroup at the root of this container, if it has one."""
    with suppress(OSError, ValueError):
        return int(Path("/sys/fs/cgroup/memory.max").read_text())
    return None


def _memory_by_process() -> Counter[int]:
    """What each process holds with its descendants, such as Helm or the embedded Temporal."""
    parents, totals = {}, Counter[int]()
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It has ended.
            stat = (folder / "stat").read_bytes()
            parents[int(folder.name)] = int(stat.rpartition(b")")[2].split()[1])
    for pid in parents:
        line = [pid]
        while line[-1] != os.getpid() and (parent := parents.get(line[-1])) and parent not in line:
            line.append(parent)
        if line[-1] == os.getpid():
            totals.update(dict.fromkeys(line, resident_bytes(pid)))
    return totals
