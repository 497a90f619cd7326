"""When an instance's next pass and next observation are due. Times are workflow seconds."""

from dataclasses import dataclass

from workflows.signals import Cause


@dataclass(frozen=True)
class Backoff:
    first: float
    longest: float

    def delay(self, tries: int) -> float:
        return min(self.first * 2.0 ** min(tries, 20), self.longest)


RETRY = Backoff(1, 60)
RETRY_LASTING = Backoff(30, 600)
POLL_WATCHED = Backoff(1, 1800)
POLL_UNWATCHED = Backoff(1, 30)
REPAIR = Backoff(2, 120)
RECHECK_SECONDS = 60
REPAIRS_TO_A_FIGHT = 5
PEACE_SECONDS = 30


@dataclass
class Agenda:
    pass_at: float | None = 0
    repair_at: float | None = None
    observe_at: float | None = None
    poll_at: float | None = None
    peace_at: float | None = None
    """When a run of repairs counts as over, if no more drift comes."""
    failures: int = 0
    polls: int = 0
    repairs: int = 0
    last_repaired: str = ""
    sources_in_doubt: bool = False

    @property
    def fighting(self) -> bool:
        return self.repairs >= REPAIRS_TO_A_FIGHT

    @property
    def contested(self) -> str:
        return self.last_repaired if self.fighting else ""

    @property
    def next_at(self) -> float | None:
        peace_at = self.peace_at if self.fighting else None
        return _earliest(self.pass_at, self.repair_at, self.observe_at, self.poll_at, peace_at)

    def nudge(self, cause: Cause, now: float) -> None:
        self.sources_in_doubt |= cause >= Cause.SOURCE
        if cause == Cause.CHANGE or (cause == Cause.SOURCE and self.failures):
            self.pass_by(now)
        elif cause == Cause.DRIFT:
            self.drifted(now)
        # While a repair waits, outputs and health still follow the objects.
        self.observe_at = now

    def pass_by(self, time: float) -> None:
        self.pass_at = _earliest(self.pass_at, time)

    def pass_is_due(self, now: float) -> bool:
        return _is_due(_earliest(self.pass_at, self.repair_at), now)

    def begin_pass(self, now: float) -> bool:
        """Whether the pass is for drift alone. Nudges from here on ask for another."""
        for_drift = not _is_due(self.pass_at, now)
        self._end_quiet_fight(now)
        self.pass_at = self.repair_at = self.observe_at = self.poll_at = None
        self.polls, self.sources_in_doubt = 0, False
        return for_drift

    def begin_observation(self, now: float) -> bool:
        """Whether it must read the sources too."""
        in_doubt, self.sources_in_doubt = self.sources_in_doubt, False
        self._end_quiet_fight(now)
        self.observe_at = None
        if _is_due(self.poll_at, now):
            self.poll_at = None
        return in_doubt

    def pass_succeeded(self, now: float, *, repaired: str) -> None:
        """`repaired` names an object whose drift the pass undid."""
        self.failures = 0
        if repaired:
            self.repairs, self.last_repaired = self.repairs + 1, repaired
        if self.repairs and (repaired or self.peace_at is None):
            self.peace_at = now + PEACE_SECONDS
        if repaired and self.repairs == REPAIRS_TO_A_FIGHT:
            self.observe_at = now  # To say so in the status.

    def pass_failed(self, now: float, *, lasting: bool) -> None:
        self.pass_by(now + (RETRY_LASTING if lasting else RETRY).delay(self.failures))
        self.failures += 1
        if self.sources_in_doubt:  # One changed while the pass ran.
            self.pass_by(now)
        if self.repairs and self.peace_at is None:
            self.peace_at = now + PEACE_SECONDS

    def keep_polling(self, now: float, *, watched: bool) -> None:
        if self.poll_at is None:
            self.poll_at = now + (POLL_WATCHED if watched else POLL_UNWATCHED).delay(self.polls)
            self.polls += 1

    def stop_polling(self) -> None:
        self.poll_at, self.polls = None, 0

    def drifted(self, now: float) -> None:
        self._end_quiet_fight(now)
        self.peace_at = None
        delay = REPAIR.delay(self.repairs - REPAIRS_TO_A_FIGHT) if self.fighting else 0
        self.repair_at = _earliest(self.repair_at, now + delay)

    def _end_quiet_fight(self, now: float) -> None:
        if _is_due(self.peace_at, now):
            self.repairs, self.peace_at = 0, None


def _earliest(*times: float | None) -> float | None:
    return min((time for time in times if time is not None), default=None)


def _is_due(time: float | None, now: float) -> bool:
    return time is not None and time <= now
