"""Defines the ledger: the truth about the revisions and their rollout, which a status only shows.

It is stored, so a new field needs a default, and a renamed one its stored name as an alias.
Members are named by `key_of`.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import Self

from pydantic import Field

from crds.base import Json, Model
from crds.controls import Metric, MetricStatus, Window
from crds.rollout import (
    REFUSED,
    InstanceFailure,
    Phase,
    PreflightSummary,
    RevisionStatus,
    RolloutStatus,
)
from rollouts.member import Member

NO_REVISION = 0
"""This stands for the stable revision while there is none."""


class Step(StrEnum):
    PREFLIGHT = "preflight"
    STAGES = "release_stage"
    SETTLE = "settle_on_stable"
    OVER = "none"


class RevisionRecord(RevisionStatus):
    generation: int = 0
    parameters: list[str] = []


class Trial(Model):
    """Records how far a preflight has come."""

    generation: int
    """It holds only for this generation of the subject, since the settings decide on the stages."""
    untried: list[str]
    selected_by: dict[str, list[str]] = {}
    """For each member that has been examined, these stages select it."""
    summary: PreflightSummary = Field(default_factory=PreflightSummary)
    failed: int = 0
    failures: list[InstanceFailure] = []
    shared_crds: list[str] = []
    refusal: str = ""


class Gate(Model):
    """Records what the settings have demanded of one stage."""

    selection: str = ""
    """This is a digest of the selectors and the count by which it took its members."""
    approvals: list[str] = []
    soak: int = 0
    windows: list[list[Window] | None] = []
    """Each of these must be open. None, and an empty list of them, stand for the rollout's."""
    analysis: list[Metric] = []


class Reading(MetricStatus):
    """Records the measurements of one metric."""

    serial: int = 0
    """Only a measurement with this number counts, so that none counts twice."""
    unclear: int = 0
    """This many of the last ones have said nothing."""
    due_at: float | None = None
    """This is None until the stage has passed its gates."""
    is_due: bool = False


class Notice(Model):
    """Holds a change of phase that one receiver is to be told of."""

    id: str
    secret: str
    phase: str
    revision: int
    digest: str
    stable_revision: int
    stage: str | None
    approval: str | None
    message: str


class Stopwatch(Model):
    spent: float = 0
    started_at: float | None = None
    """This is None while it is paused."""


class Progress(Model):
    """Records one try at rolling a revision out."""

    id: str
    revision: int
    step: Step = Field(default=Step.PREFLIGHT, alias="task")
    trial: Trial | None = None
    stages: list[tuple[str, list[str]]] = []
    gates: list[Gate] = []
    """There is one for each stage."""
    stage: int = 0
    released: list[str] = []
    """These have had their turn."""
    passed: list[str] = []
    """These have passed their gate on the revision at some time."""
    first_to_soak: list[str] = []
    """These were the first whose Pods the revision has replaced."""
    unhealthy_before: list[str] = []
    overdue: list[str] = []
    returning: list[str] = []
    """These must be healthy on the stable revision again."""
    warnings: list[str] = []
    """Preflight has found these things, which need an approval."""
    large_prunes: dict[str, str] = {}
    """For each member, an approval has let the orphans with this digest go."""
    approvals: list[str] = []
    soak_since: float | None = None
    steady_since: float = 0
    """No outage has been seen since this time."""
    suspended: int | None = None
    """This many members were suspended at the last decision."""
    suspended_since: float = 0
    """That number last changed at this time."""
    stopwatches: dict[str, Stopwatch] = {}
    readings: dict[str, Reading] = {}
    topics: list[str] = []
    """These phases and approvals have been noted for the receivers."""
    cause: str = ""
    """This says why the revision is refused."""
    status: RolloutStatus = Field(default_factory=RolloutStatus)


class Ledger(Model):
    generation: int = 0
    """This is the newest generation of the subject whose content has been recorded."""
    baseline: Json | None = None
    """While there is no rollout, a member has last applied this content."""
    last_number: int = 0
    stable: int = NO_REVISION
    revisions: list[RevisionRecord] = []
    trimmed_stable: list[int] = []
    """These revisions have been stable, and are no longer kept."""
    trimmed_parameters: list[str] = []
    """A revision that is no longer kept has declared each of these."""
    turns: dict[str, int] = {}
    """Each member that is not to run the stable revision has its own here."""
    admitted: list[str] = []
    """These have had a turn, so they may run an adopted revision though they never did before."""
    progress: Progress | None = None
    notices: list[Notice] = []
    """These have yet to be handed to their senders."""
    revision_key: str = Field(default="", repr=False)
    """This encrypts the copies of the revisions. The subject's status shows it to its readers."""

    @classmethod
    def recovered(cls, status: RolloutStatus, members: Mapping[str, Member]) -> Self:
        """Replaces a lost ledger by the status, and by the revision that each member runs.

        A try that was under way starts again from its preflight, and needs its approvals again.
        A revision that was refused stays so.
        """
        revisions = [RevisionRecord(**each.model_dump()) for each in status.history]
        stable, kept = status.stable_revision, {each.revision: each.content for each in revisions}
        if status.revision not in kept:
            return cls()
        # A member's number may be from a still earlier ledger, so its content has to match too.
        moved = {
            key: member.applied
            for key, member in members.items()
            if member.applied and member.applied != stable
            if kept.get(member.applied, "not kept") in (None, member.content)
        }
        is_settling = status.revision == stable or status.phase == Phase.ROLLING_BACK
        # An `approve --all` from before the loss does not cover what is awaited now.
        shown = status.model_copy(update={"approval": None, "report_request": None})
        progress = Progress(id=status.id, revision=status.revision, status=shown)
        if status.phase in REFUSED:
            progress.step = Step.OVER
        elif is_settling:
            progress.step, progress.returning = Step.SETTLE, sorted(moved)
        on_trial = {r.revision for r in revisions if r.result != Phase.COMPLETE}
        keeps_turns = not (is_settling or status.phase == Phase.ROLLED_BACK)
        return cls(
            last_number=max(kept),
            stable=stable,
            revisions=revisions,
            trimmed_parameters=status.earlier_parameters or [],
            turns={
                key: n for key, n in moved.items() if keeps_turns and n > stable and n in on_trial
            },
            admitted=sorted(moved),
            progress=progress,
        )

    def record(self, number: int) -> RevisionRecord:
        return next(each for each in self.revisions if each.revision == number)

    @property
    def is_stable_adopted(self) -> bool:
        """The stable revision has never been rolled out, so it is only for those that run it."""
        return self.stable != NO_REVISION and bool(self.record(self.stable).adopted)

    @property
    def ever_stable(self) -> frozenset[int]:
        completed = (each.revision for each in self.revisions if each.result == Phase.COMPLETE)
        return frozenset({self.stable, *self.trimmed_stable, *completed})

    @property
    def known_parameters(self) -> frozenset[str]:
        return frozenset(self.trimmed_parameters).union(*(r.parameters for r in self.revisions))

    @property
    def default_revision(self) -> int:
        """Gives the stable revision or, while none is recorded, the number of the first."""
        return self.stable if self.revisions else self.last_number + 1

    def revision_for(
        self, key: str, content: str | None, default_mark: str, generation: int
    ) -> int | None:
        """Returns the revision that a member may apply, or None if it has to stay as it is.

        `content` is the mark of what the member runs, and None if it runs nothing yet.
        `default_mark` is that of the default revision, and `generation` is the subject's.
        """
        if key in self.turns:
            return self.turns[key]
        if not self.revisions:  # A subject that was never edited has had no other content.
            may_apply = content == default_mark or (content is None and generation == 1)
        elif self.is_stable_adopted:
            may_apply = content in (None, default_mark) or key in self.admitted
        else:
            may_apply = self.stable != NO_REVISION
        return self.default_revision if may_apply else None

    def status(self) -> RolloutStatus:
        """Gives the status as of the last decision."""
        assert self.progress is not None
        declared = self.record(self.progress.revision).parameters
        facts = {
            "id": self.progress.id,
            "observed_generation": self.generation,
            "revision": self.progress.revision,
            "stable_revision": self.stable,
            "history": [RevisionStatus(**each.model_dump()) for each in self.revisions],
            "earlier_parameters": sorted(self.known_parameters.difference(declared)) or None,
        }
        return self.progress.status.model_copy(update=facts)
