"""Tells when an instance's next pass and next observation are due, in workflow seconds."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from workflows.signals import Cause


@dataclass(frozen=True)
class Backoff:
    first: float
    longest: float

    def delay(self, tries: int) -> float:
        return min(self.first * 2.0 ** min(tries, 20), self.longest)


RETRY = Backoff(1, 60)
RETRY_TERMINAL = Backoff(30, 600)
POLL_WATCHED = Backoff(1, 1800)
POLL_UNWATCHED = Backoff(1, 30)
REPAIR = Backoff(2, 120)
FUTILE_REPAIR = Backoff(15, 60)
RECHECK_SECONDS = 60
REPAIRS_TO_A_FIGHT = 5
QUIET_SECONDS = 30
FREE_FUTILE_REPAIRS = 3


@dataclass
class Schedule:
    pass_at: float | None = 0
    repair_at: float | None = None
    observe_at: float | None = None
    poll_at: float | None = None
    fight_ends_at: Annotated[float | None, Field(alias="peace_at")] = None
    """The count of repairs starts again then, unless more drift comes first."""
    failures: int = 0
    """This many passes in a row have failed."""
    polls: int = 0
    repairs: int = 0
    """This many repairs came in a row, each soon after the last."""
    last_repaired: str = ""
    check_sources: Annotated[bool, Field(alias="sources_in_doubt")] = False
    """A source may have changed since the last pass read it."""
    only_feedback: bool = False
    """All that news comes from this instance's own writes."""
    futile_repairs: int = 0
    """This many repairs in a row found nothing to write."""
    futile_at: float = 0
    drift_reported: bool = False
    """The next repair answers an event. One that merely follows a pass is never futile."""
    failed_observations: int = 0
    timeout_at: float | None = None
    """From then on, the wait that is under way counts as failed."""
    pods_at: float | None = None
    """Pods are read again then, since no watch reports on them."""
    false_starts: int = 0
    """This many passes in a row began since a wait seemed over, and came to the same wait."""

    @property
    def fighting(self) -> bool:
        return self.repairs >= REPAIRS_TO_A_FIGHT

    @property
    def fight_over(self) -> str:
        return self.last_repaired if self.fighting else ""

    @property
    def next_at(self) -> float | None:
        fight_ends_at = self.fight_ends_at if self.fighting else None
        return _earliest(
            self.pass_at,
            self.repair_at,
            self.observe_at,
            self.poll_at,
            self.timeout_at,
            self.pods_at,
            fight_ends_at,
        )

    def signalled(
        self, cause: Cause, now: float, *, feedback: bool = False, compares_sources: bool = False
    ) -> None:
        """With `compares_sources`, even a failed pass is retried only if a value has changed."""
        if cause >= Cause.SOURCE:
            self.only_feedback = feedback and (self.only_feedback or not self.check_sources)
            self.check_sources = True
        may_mend = cause == Cause.SOURCE and self.failures and not compares_sources
        if cause == Cause.CHANGE or may_mend:
            self.pass_due_by(now)
        elif cause == Cause.DRIFT:
            self.drifted(now)
        # While a repair waits, outputs and health still follow the objects.
        self.observe_at = now

    def pass_due_by(self, time: float) -> None:
        """Asks for a pass no later than `time`."""
        self.pass_at = _earliest(self.pass_at, time)

    def pass_is_due(self, now: float) -> bool:
        return _is_due(_earliest(self.pass_at, self.repair_at), now)

    def begin_pass(self, now: float) -> bool:
        """Returns whether the pass is for drift alone. A signal from now on asks for another."""
        for_drift = not _is_due(self.pass_at, now)
        self._end_quiet_fight(now)
        self.pass_at = self.repair_at = self.observe_at = self.poll_at = self.timeout_at = None
        self.polls, self.check_sources, self.pods_at = 0, False, None
        return for_drift

    def only_repair_is_due(self, now: float) -> bool:
        return _is_due(self.repair_at, now) and not _is_due(self.pass_at, now)

    def begin_repair(self, now: float) -> None:
        self._end_quiet_fight(now)
        self.repair_at, self.observe_at = None, now

    def begin_observation(self, now: float) -> bool:
        """Returns whether it must read the sources too."""
        check, self.check_sources = self.check_sources, False
        self._end_quiet_fight(now)
        self.observe_at = None
        if _is_due(self.poll_at, now):
            self.poll_at = None
        if _is_due(self.timeout_at, now):
            self.timeout_at = None
        if _is_due(self.pods_at, now):
            self.pods_at = None
        return check

    def read_pods_in(self, seconds: float | None, now: float) -> None:
        self.pods_at = None if seconds is None else _earliest(self.pods_at, now + seconds)

    def wait_ended(self, now: float) -> None:
        free = self.false_starts < FREE_FUTILE_REPAIRS
        self.pass_due_by(now if free else now + RETRY.delay(self.false_starts))
        self.false_starts += 1

    def time_out_in(self, seconds: float | None, now: float) -> None:
        """Keeps a timer that is set, since each new one is an event in the history."""
        self.timeout_at = None if seconds is None else self.timeout_at or now + seconds

    def pass_succeeded(self, now: float, *, repaired: str) -> None:
        """`repaired` names an object whose drift the pass undid."""
        self.failures = 0
        self.count_repair(now, repaired)

    def count_repair(self, now: float, repaired: str) -> None:
        if repaired:
            self.repairs, self.last_repaired = self.repairs + 1, repaired
        if self.repairs and (repaired or self.fight_ends_at is None):
            self.fight_ends_at = now + QUIET_SECONDS
        if repaired and self.repairs == REPAIRS_TO_A_FIGHT:
            self.observe_at = now  # The observation reports the fight in the status.

    def count_futile(self, now: float, *, wrote: bool) -> None:
        """Slows down repairs that keep finding nothing to do, as for an object that is refused."""
        self.futile_repairs, self.futile_at = 0 if wrote else self.futile_repairs + 1, now

    def pass_failed(self, now: float, *, terminal: bool, compares_sources: bool = False) -> None:
        self.pass_due_by(now + (RETRY_TERMINAL if terminal else RETRY).delay(self.failures))
        self.failures += 1
        # A source that changed while the pass ran may be the fix.
        if self.check_sources and not compares_sources:
            self.pass_due_by(now)
        if self.repairs and self.fight_ends_at is None:
            self.fight_ends_at = now + QUIET_SECONDS

    def keep_polling(self, now: float, *, watched: bool) -> None:
        if self.poll_at is None:
            self.poll_at = now + (POLL_WATCHED if watched else POLL_UNWATCHED).delay(self.polls)
            self.polls += 1

    def observation_failed(self, now: float) -> None:
        self.poll_at = now + POLL_UNWATCHED.delay(self.failed_observations)
        self.failed_observations += 1

    def stop_polling(self) -> None:
        self.poll_at, self.polls = None, 0

    def drifted(self, now: float) -> None:
        self._end_quiet_fight(now)
        self.fight_ends_at, self.drift_reported = None, True
        delay = REPAIR.delay(self.repairs - REPAIRS_TO_A_FIGHT) if self.fighting else 0
        if now - self.futile_at > 2 * FUTILE_REPAIR.longest:
            self.futile_repairs = 0
        if (futile := self.futile_repairs - FREE_FUTILE_REPAIRS) >= 0:
            delay = max(delay, self.futile_at + FUTILE_REPAIR.delay(futile) - now)
        self.repair_at = _earliest(self.repair_at, now + delay)

    def _end_quiet_fight(self, now: float) -> None:
        if _is_due(self.fight_ends_at, now):
            self.repairs, self.fight_ends_at = 0, None


def _earliest(*times: float | None) -> float | None:
    return min((time for time in times if time is not None), default=None)


def _is_due(time: float | None, now: float) -> bool:
    return time is not None and time <= now
