"""When a job has had its time. A busy machine and a paused worker are not the job's fault."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from rendering import limits
from rendering.fault import Fault

TICK_SECONDS = 0.5
_LEAST_CPU_SHARE = 0.1


def longest(seconds: int) -> int:
    """How long a job may take while it is starved of CPU."""
    return max(seconds, limits.HELM_SECONDS)


class TimeLimit:
    """Counts ticks, so that a pause of this process uses up no more than one."""

    def __init__(self, pid: int, seconds: int) -> None:
        self._pid = pid
        self._seconds = seconds
        self._cpu_before = _cpu_seconds(pid)
        self._elapsed = 0.0

    @property
    def fault(self) -> Fault:
        return Fault("limit", f"stopped at the time limit of {self._seconds} s")

    def tick(self) -> bool:
        """Whether the job may go on."""
        self._elapsed += TICK_SECONDS
        if self._elapsed < self._seconds:
            return True
        return self._elapsed < longest(self._seconds) and self._is_starved()

    @asynccontextmanager
    async def enforced(self) -> AsyncIterator[None]:
        """Raises TimeoutError."""
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def tick() -> None:
            nonlocal timer
            if self.tick():
                timer = loop.call_later(TICK_SECONDS, tick)
            else:
                timeout.reschedule(loop.time())

        async with asyncio.timeout(None) as timeout:
            timer = loop.call_later(TICK_SECONDS, tick)
            try:
                yield
            finally:
                timer.cancel()

    def _is_starved(self) -> bool:
        before, now = self._cpu_before, _cpu_seconds(self._pid)
        if before is None or now is None:
            return False
        return now - before < self._seconds * _LEAST_CPU_SHARE


def _cpu_seconds(pid: int) -> float | None:
    """None where there is no /proc."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    user, system = fields[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
