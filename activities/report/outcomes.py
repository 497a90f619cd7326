"""Defines what has come of each decision, and how that shows in the inventory."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

from activities.plan.decisions import Decision, Wanted
from activities.runtime.failure import Failure
from activities.store.inventory import entry_for
from activities.target.target import Owned
from crds.base import Json
from crds.conditions import Reason
from crds.instance import RenderedResource
from objects.jobs import has_ttl, outcome_of, render_digest
from objects.ownership import is_terminating


class Result(StrEnum):
    """The value of a write is its verb in Events and in the log."""

    CREATED = "created"
    UPDATED = "updated"
    RECREATED = "recreated"
    DELETED = "deleted"
    """The old version is terminating, so a later pass creates the new one."""
    UNCHANGED = "unchanged"
    FAILED = "failed"
    UNTRIED = "untried"


@dataclass(frozen=True)
class Outcome:
    decision: Decision
    result: Result
    live: Json | None = field(repr=False)
    fingerprint: str | None = None
    failure: Failure | None = None

    @classmethod
    def untried(cls, decision: Decision) -> Self:
        return cls(decision, Result.UNTRIED, decision.live)

    @property
    def wanted(self) -> Wanted:
        return self.decision.wanted

    @property
    def as_owned(self) -> Owned:
        return Owned(self.entry, self.live)

    @property
    def awaits_deletion(self) -> bool:
        return self.wanted.awaits_deletion(self.live)

    @property
    def is_done(self) -> bool:
        return self.result not in (Result.FAILED, Result.UNTRIED)

    @property
    def has_written(self) -> bool:
        return self.is_done and self.result != Result.UNCHANGED

    @property
    def may_still_land(self) -> bool:
        """A write that was refused is over, unlike one that got no answer or an earlier step's."""
        is_unanswered = self.failure is not None and self.failure.outage
        return not self.is_done and (is_unanswered or self.decision.is_in_doubt)

    @property
    def entry(self) -> RenderedResource:
        wanted, failure = self.wanted, self.failure
        live = None if failure and failure.reason == Reason.OWNERSHIP_CONFLICT else self.live
        entry = entry_for(wanted.ref, live, failure.message if failure else None)
        entry.wave, entry.hook, entry.revision = wanted.wave or None, None, wanted.on_trial
        entry.fingerprint, entry.kept_fields = self.fingerprint, list(wanted.kept_fields) or None
        if wanted.entry and not self.is_done:  # It is still as an earlier pass has left it.
            entry.revision = wanted.on_trial or wanted.entry.revision
            entry.kept_fields = wanted.entry.kept_fields
        if not has_ttl(wanted.manifest):
            return entry
        is_applied = self.is_done and not (live and is_terminating(live))
        if wanted.entry and (not is_applied or (live is None and wanted.has_run(None))):
            entry.render_digest, entry.outcome = wanted.entry.render_digest, wanted.entry.outcome
        else:
            entry.render_digest = render_digest(wanted.manifest)
        if live:
            entry.outcome = outcome_of(live)
        return entry


@dataclass(frozen=True)
class Outcomes:
    """Holds all that a step has done so far."""

    objects: Sequence[Outcome] = ()
    """These are in apply order."""
    step_id: str = ""
    is_saved: bool | None = None
    """This tells whether the render could be saved. It is None if the step has not tried."""

    @property
    def owned(self) -> list[Outcome]:
        """Leaves out the shared CRDs."""
        return [each for each in self.objects if not each.wanted.is_shared]

    @property
    def first_written(self) -> str:
        return next((str(o.wanted.ref) for o in self.objects if o.has_written), "")
