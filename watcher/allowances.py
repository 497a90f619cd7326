"""How much may be urgent. The rest of a flood waits in the watcher, where waiting costs nothing."""

import time
from typing import NamedTuple

from watcher.queue import Lane

A_FEW = 16


class Allowance:
    """A token bucket for each key: `burst` at once, and then `rate` a second."""

    def __init__(self, burst: int, rate: float) -> None:
        self._burst = burst
        self._rate = rate
        self._full_at: dict[str, float] = {}

    def take(self, key: str = "") -> bool:
        now = time.monotonic()
        self._forget_full(now)
        full_at = max(self._full_at.get(key, now), now)
        if full_at - now > (self._burst - 1) / self._rate:
            return False
        self._full_at.pop(key, None)
        self._full_at[key] = full_at + 1 / self._rate
        return True

    def _forget_full(self, now: float) -> None:
        """The keys are in the order of their last use."""
        while self._full_at and self._full_at[oldest := next(iter(self._full_at))] <= now:
            del self._full_at[oldest]


class Fleet:
    """The allowance of all namespaces together, with a reserve for those that have been calm."""

    def __init__(self, burst: int, rate: float, reserve: int) -> None:
        self._shared = Allowance(burst, rate)
        self._reserve = Allowance(reserve, 1)
        self._calm = Allowance(1, 1 / 8)

    def take(self, namespace: str) -> bool:
        is_calm = self._calm.take(namespace)
        return self._shared.take() or (is_calm and self._reserve.take())


class Place(NamedTuple):
    lane: Lane
    first: bool = False


class Allowances:
    def __init__(self) -> None:
        self._namespaces = Allowance(64, 4)
        self._waits = Allowance(A_FEW, 4)
        self._turns = Allowance(A_FEW, 1)
        # Each sweep asks Temporal about every workflow that is still waiting for a worker.
        self._templates = Fleet(512, 8, reserve=A_FEW)
        # More renders than Helm keeps up with would run out of time, and be done again.
        self._charts = Fleet(6, 1, reserve=4)

    def for_edit(self, namespace: str, *, runs_helm: bool) -> Place:
        """A namespace that is within its own allowance goes ahead of other bulk work."""
        if not self._namespaces.take(namespace):
            return Place(Lane.BULK)
        fleet = self._charts if runs_helm else self._templates
        return Place(Lane.URGENT) if fleet.take(namespace) else Place(Lane.BULK, first=True)

    def for_wait(self, namespace: str) -> Lane:
        """A change that may end a wait has an allowance of its own, which no edit uses up."""
        return Lane.URGENT if self._waits.take(namespace) else Lane.BULK

    def for_turn(self, template: str) -> Lane:
        """Canaries are urgent, and a whole stage is bulk work."""
        return Lane.URGENT if self._turns.take(template) else Lane.BULK
