"""Holds the inputs of one decision with its own copy of the ledger, and the ways to end a step."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from crds.rollout import REFUSED, Phase, Rollout
from rendering.masking.plain import some_of
from rollouts.ledger import NO_REVISION, Ledger, Progress, Step
from rollouts.member import Member
from rollouts.report import Report
from rollouts.settings import Settings

NAMED = 3
_LEAST_BATCH, _BATCHES = 50, 20


@dataclass(frozen=True)
class Wait:
    """Says why a rollout does not go on."""

    phase: Phase
    message: str
    approval: str | None = None
    """This approval would end the wait."""
    is_stalled: bool = False
    opens_at: str | None = None


@dataclass(frozen=True)
class Course:
    ledger: Ledger
    settings: Settings
    report: Report

    @property
    def progress(self) -> Progress:
        assert self.ledger.progress is not None
        return self.ledger.progress

    @property
    def rollout(self) -> Rollout:
        return self.settings.rollout

    @cached_property
    def fleet(self) -> dict[str, Member]:
        """Gives the members that can take a revision now."""
        freezes = self.settings.freezes
        return {k: m for k, m in self.report.members.items() if m.is_reachable(freezes=freezes)}

    @property
    def batch_size(self) -> int:
        """One decision sets this many members to work. It costs more the more members there are."""
        return max(_LEAST_BATCH, len(self.report.members) // _BATCHES)

    def is_asked(self, annotation: str) -> bool:
        return self.settings.requests.get(annotation) == self.progress.id

    def names(self, keys: Sequence[str], most: int = NAMED) -> str:
        return some_of([self.report.members[key].place for key in keys], most)

    def waiting_for(self, keys: Sequence[str]) -> str:
        lack = next((lack for key in keys[:NAMED] if (lack := self.fleet[key].lack)), "")
        return f"waiting for {self.names(keys)}. {lack}".strip()

    def say(self, wait: Wait) -> None:
        """Puts the wait into the status, and its phase into the history."""
        status, revision = self.progress.status, self.progress.revision
        status.phase, status.message, status.approval = wait.phase, wait.message, wait.approval
        status.is_stalled = wait.is_stalled or wait.phase in REFUSED or None
        status.opens_at = wait.opens_at
        if revision != self.ledger.stable:
            self.ledger.record(revision).result = wait.phase

    def make_stable(self) -> None:
        ledger, progress = self.ledger, self.progress
        ledger.stable, ledger.turns, ledger.admitted = progress.revision, {}, []
        ledger.record(ledger.stable).result = Phase.COMPLETE
        progress.step, progress.returning = Step.SETTLE, []

    def roll_back(self, cause: str) -> None:
        """Sends all back to the stable revision, or halts if there is none."""
        ledger, progress = self.ledger, self.progress
        if ledger.stable == NO_REVISION:
            return self.refuse(Phase.HALTED, f"{cause} There is no stable revision to return to.")
        touched = {*progress.returning, *ledger.turns}
        progress.returning = sorted(touched.difference(progress.unhealthy_before))
        progress.step, progress.cause, progress.trial = Step.SETTLE, cause, None
        progress.released, progress.overdue, ledger.turns = [], [], {}
        return None

    def refuse(self, phase: Phase, cause: str) -> None:
        self.progress.step, self.progress.cause, self.progress.trial = Step.OVER, cause, None
        self.say(
            Wait(
                phase,
                f"{cause} Edit the {self.settings.noun}, or run: template-operator rollout retry.",
            )
        )
