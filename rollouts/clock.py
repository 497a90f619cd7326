"""Measures waits by the time of the report, and works out when the next one ends."""

from rollouts.ledger import Progress, Stopwatch


class Clock:
    """It serves one decision. A stopwatch that is neither read nor paused in it is dropped."""

    def __init__(self, progress: Progress, now: float, steady_since: float) -> None:
        """After an outage, all stopwatches start anew."""
        self.now = now
        self._progress = progress
        self._earlier = progress.stopwatches if steady_since <= progress.steady_since else {}
        self._ends: list[float] = []
        progress.stopwatches, progress.steady_since = {}, max(steady_since, progress.steady_since)

    @property
    def seconds_to_next_end(self) -> float | None:
        return min(self._ends) - self.now if self._ends else None

    def has_come(self, moment: float) -> bool:
        """If it has not, another decision will be made then."""
        if moment > self.now:
            self._ends.append(moment)
        return moment <= self.now

    def has_run_for(self, name: str, seconds: float) -> bool:
        """Starts the stopwatch, or lets it run on."""
        watch = self._earlier.get(name) or Stopwatch()
        started_at = self.now if watch.started_at is None else watch.started_at
        self._progress.stopwatches[name] = Stopwatch(spent=watch.spent, started_at=started_at)
        return self.has_come(started_at + seconds - watch.spent)

    def pause(self, name: str) -> None:
        if watch := self._earlier.get(name):
            running = 0 if watch.started_at is None else self.now - watch.started_at
            self._progress.stopwatches[name] = Stopwatch(spent=watch.spent + running)
