"""Defines what crosses Temporal: names, references and verdicts, but no manifest and no value.

Running workflows hold these in their histories. So give a new field a default, and a renamed one
its released name as an alias.
"""

import hashlib
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Generic, Literal, TypeVar, cast

from pydantic import Discriminator, Field

from crds.names import TEMPLATE_KIND
from crds.raw import Json
from crds.refs import ObjectRef, Subject
from rollouts.actions import Measure, Try
from rollouts.events import Event, Measured, Tried
from sets.tally import Tally

RequestT = TypeVar("RequestT")
ResultT = TypeVar("ResultT")

FightOver = Annotated[str, Field(alias="contested")]
"""This names the object whose drift keeps coming back, if there is one."""
SourcesDigest = Annotated[str, Field(alias="sourced")]
"""This is a digest of the values that `valueFrom` gave. It is empty if there are none."""
UnfinalizedKinds = Annotated[tuple[str, ...], Field(alias="abandoned")]
"""These are the tracked kinds of an instance that was removed in spite of its finalizer.

The API server does that when a delete began before the finalizer was added.
"""
UnsettledKinds = tuple[str, ...] | None
"""The objects of all other kinds are healthy and have passed their gate. None if not known."""


@dataclass(frozen=True, slots=True)
class Revision:
    """Names the generation of a Template that a pass has used."""

    namespace: str
    name: str
    generation: int
    number: int | None = None
    """If the Template has a rollout, its content has this number."""
    turn: str | None = None
    """The pass has read this value in the instance's annotation `turn`."""
    content: str | None = None
    """This is a short digest of the Template's content."""
    reconcile: str | None = None
    """The pass answers this request of `reconcile --wait`."""
    set_turn: str | None = None
    """The instance's set had written it for this turn."""


class WatchState(StrEnum):
    ACTIVE = "active"
    PENDING = "pending"
    INACTIVE = "inactive"


@dataclass(frozen=True, slots=True)
class Watches:
    """Describes the health of the watches that concern one instance."""

    unwatched: tuple[str, ...] = ()
    """The watch on each of these rendered kinds is refused. They are as in `trackedGVKs`."""
    sources: WatchState = WatchState.ACTIVE
    account: str = ""
    """The watcher sees that the ServiceAccount with this user name exists, so no pass reads it."""


@dataclass(frozen=True, slots=True)
class Refusal:
    """The API server has refused a rendered object."""

    ref: ObjectRef
    in_the_way: ObjectRef | None = None
    """Someone has to delete this live object first. It is the old version, or an orphan."""


@dataclass(frozen=True, slots=True)
class PassRequest:
    subject: Subject
    watches: Watches = Watches()
    fight_over: FightOver = ""
    render_key: str = ""
    """The worker that rendered keeps the snapshot for the apply step under this key."""
    cause: str = ""
    """The pass gives this as its cause, in its Event and in the log."""
    for_drift: bool = False
    """No input has changed, as far as the workflow knows."""
    late_kinds: tuple[str, ...] = ()
    """A superseded step may have created an object in these kinds after it was pruned."""
    in_the_way: tuple[ObjectRef, ...] = ()
    """A repair leaves these objects deleted, or no pass could ever succeed."""


@dataclass(frozen=True, slots=True)
class Obstacle:
    """Describes what an instance waits for."""

    awaited: str
    """This names it in a word or two, such as `wave 0`."""
    reason: str
    message: str
    has_failed: bool = False
    """The wait goes on all the same, in case the objects recover."""
    fails_in: float | None = None
    """The wait times out after this many seconds."""


@dataclass(frozen=True, slots=True, kw_only=True)
class _PassResult:
    template: str = ""
    """This names the instance's Template, as `namespace/name`."""
    has_predecessor: Annotated[bool, Field(alias="inherited")] = False
    """A workflow had already written the instance's status when the pass began."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Rendered(_PassResult):
    """The objects are ready to be applied."""

    verdict: Literal["rendered"] = "rendered"
    render_key: str
    size: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Applied(_PassResult):
    """Every rendered object is in place."""

    verdict: Literal["applied"] = "applied"
    size: int = 0
    revision: Annotated[Revision | None, Field(alias="applied")] = None
    orphans: tuple[ObjectRef, ...] = ()
    written: str = ""
    """This names the first object that had to be written, if any."""
    sources_digest: SourcesDigest = ""
    recheck: bool = False
    """The result rests on something that no watch reports, such as denied access."""
    outputs_pending: bool = False
    freezes: bool = False
    """The instance is frozen as soon as the orphans are gone."""
    inputs_digest: str = ""
    """This covers all that the render depends on. The orphans are unwanted only while it holds."""
    unannounced: str = ""
    """If the pass's Event is left to the prune, this says what was written."""
    next_look_in: float | None = None
    """Pods are due to be read again after this many seconds."""
    unsettled_kinds: UnsettledKinds = None


@dataclass(frozen=True, slots=True, kw_only=True)
class FrozenOrSuspended(_PassResult):
    """The instance is frozen or suspended, so nothing was rendered."""

    verdict: Literal["held"] = "held"


@dataclass(frozen=True, slots=True, kw_only=True)
class Failed(_PassResult):
    verdict: Literal["failed"] = "failed"
    reason: str
    message: str
    terminal: Annotated[bool, Field(alias="lasting")] = False
    """A retry won't help. Only a change can, and the watcher signals that."""
    sources_digest: SourcesDigest = ""
    repair_size: int = 0
    """Meanwhile the drift of this many objects can be repaired from a saved render."""
    refusal: Refusal | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Waiting(_PassResult):
    """The rest is applied once a wave or a dependency has passed its gate."""

    verdict: Literal["waiting"] = "waiting"
    obstacle: Obstacle
    written: str = ""
    sources_digest: SourcesDigest = ""
    repair_size: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Deleting(_PassResult):
    """The instance is being deleted."""

    verdict: Literal["deleting"] = "deleting"


@dataclass(frozen=True, slots=True, kw_only=True)
class Gone(_PassResult):
    """The instance no longer exists."""

    verdict: Literal["gone"] = "gone"


# Apply may have to render again, so the two steps share their results.
PassResult = Annotated[
    Rendered | Applied | FrozenOrSuspended | Failed | Waiting | Deleting | Gone,
    Discriminator("verdict"),
]


@dataclass(frozen=True, slots=True)
class Repaired:
    written: str = ""
    """This names the first object that had to be put back, if any."""
    way_is_clear: bool = False
    """An object that was in the way has just gone."""


@dataclass(frozen=True, slots=True)
class ObserveRequest:
    subject: Subject
    watches: Watches = Watches()
    fight_over: FightOver = ""
    orphans: tuple[ObjectRef, ...] = ()
    """A pending prune is deleting these."""
    sources_digest: SourcesDigest = ""
    """If set, the sources are read again and compared with it."""
    only_kinds: tuple[str, ...] = ()
    """If set, the objects of all other kinds were healthy, and no watch has seen them change."""


@dataclass(frozen=True, slots=True)
class Observation:
    sources_changed: bool = False
    outputs_pending: bool = False
    pass_needed: bool = False
    """An object is gone or has lost its labels, or the instance itself is being deleted."""
    orphan_gone: bool = False
    obstacle: Obstacle | None = None
    """This is set while the instance waits."""
    wait_is_over: bool = False
    is_unfinished: bool = False
    """The status shows a failure, a wait or a pending write that is not the pending prune's."""
    next_look_in: float | None = None
    """Pods are due to be read again after this many seconds."""
    unsettled_kinds: UnsettledKinds = None


@dataclass(frozen=True, slots=True)
class PendingDelete:
    """Describes an object that a prune or a finalization could not remove yet."""

    ref: ObjectRef
    obstacle: str = ""
    blocked: bool = False
    """This is false while the object is merely slow to go."""


@dataclass(frozen=True, slots=True)
class CleanupRequest:
    subject: Subject
    orphans: tuple[ObjectRef, ...] = ()
    """A prune removes these. A finalization finds its objects by itself."""
    revision: Annotated[Revision | None, Field(alias="applied")] = None
    """The apply has used this revision. The status names it once the orphans are dealt with."""
    unfinalized_kinds: UnfinalizedKinds = ()
    last_digest: Annotated[str, Field(alias="known")] = ""
    """While the result would have this digest again, the activity fails and is retried."""
    inputs_digest: str = ""
    cause: str = ""
    unannounced: str = ""
    dependent_namespaces: tuple[str, ...] = ()
    """The instances that depend on this one are in these namespaces. "" stands for all."""
    applied_as: str = ""
    """For an instance that is gone, this is the text of its last `status.appliedAs`."""


@dataclass(frozen=True, slots=True)
class CleanupResult:
    pending_deletes: Annotated[tuple[PendingDelete, ...], Field(alias="leftovers")] = ()
    digest: str = ""
    outdated: bool = False
    """An input has changed since the apply, so the prune stopped."""


class TemplateVerdict(StrEnum):
    SETTLED = "settled"
    RETRY = "retry"
    GONE = "gone"


@dataclass(frozen=True, slots=True)
class RolloutRequest:
    subject: Subject
    kind: str = TEMPLATE_KIND


@dataclass(frozen=True, slots=True)
class AdvanceRequest:
    subject: Subject
    report: str
    """This is a packed `rollouts.report.Report`. It is empty if that would be too large."""
    event: Annotated[Event, Discriminator("kind")]
    kind: str = TEMPLATE_KIND


@dataclass(frozen=True, slots=True)
class PreflightRequest:
    subject: Subject
    batch: Try
    kind: str = TEMPLATE_KIND


@dataclass(frozen=True, slots=True)
class MeasureRequest:
    subject: Subject
    measure: Measure
    kind: str = TEMPLATE_KIND


@dataclass(frozen=True, slots=True)
class Notification:
    subject: Subject
    kind: str
    secret: str
    """The Secret of this name has the webhook's URL, which stays out of the history."""
    body: Json
    attempt: int = 1


@dataclass(frozen=True, slots=True)
class RolloutView:
    """Says what a rollout's workflow does next and, if a decision was made, where it stands."""

    is_over: bool = False
    batch: Try | None = None
    ask_in: float | None = None
    """It asks for a report after this many seconds, unless one comes by itself."""
    phase: str = ""
    revision: int = 0
    stable_revision: int = 0
    stage: str = ""
    message: str = ""
    stages: tuple[tuple[str, int, int], ...] = ()
    """Each stage has its name, and how many of how many instances are updated."""
    failures: tuple[tuple[str, str], ...] = ()
    """Each names an instance and its cause."""
    measure: Measure | None = None
    metrics: tuple[str, ...] = ()
    """Each sums up the measurements of one metric."""


@dataclass(frozen=True, slots=True)
class SetChecked:
    is_gone: bool = False
    is_deleting: bool = False
    is_unguarded: bool = False
    """The policy that locks its instances could not be installed."""


@dataclass(frozen=True, slots=True)
class Surveyed:
    is_over: bool = False
    """The set is gone, or is being deleted."""
    namespaces: tuple[str, ...] = ()
    """Some instance in each of these has to be written."""
    next_in: float | None = None
    """The next grace period ends after this many seconds."""


@dataclass(frozen=True, slots=True)
class SyncRequest:
    subject: Subject
    namespaces: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Synced:
    needs_survey: bool = False
    """A member has left or returned, or the set has changed."""
    troubled: tuple[str, ...] = ()
    """Some instance in each of these namespaces could not be written."""
    version: str = ""
    """This is the resourceVersion of the last write, if there was one."""
    next_in: float | None = None
    """The next grace period ends in this many seconds. The survey's result may have been lost."""


@dataclass(frozen=True, slots=True)
class SetReport:
    subject: Subject
    tally: Tally | None
    version: str = ""
    """The set has last written an instance at this resourceVersion."""
    has_work: bool = False
    trouble: str = ""
    """This says why the last step failed, if it did."""


@dataclass(frozen=True)
class Step(Generic[RequestT, ResultT]):
    """Describes an activity for workflows, so that they need not import its code."""

    name: str
    request: type[RequestT]
    result: type[ResultT]
    quick_seconds: int = 5
    """As a local activity it has this long, which is less than a workflow task has."""
    calls_out: bool = False
    """It waits for someone else's server, and so takes no share of the worker."""


_PASS_RESULT = cast(type[PassResult], PassResult)

RENDER = Step("render", PassRequest, _PASS_RESULT, quick_seconds=3)
APPLY = Step("apply", PassRequest, _PASS_RESULT)
REPAIR = Step("repair", PassRequest, Repaired)
OBSERVE = Step("observe", ObserveRequest, Observation)
PRUNE = Step("prune", CleanupRequest, CleanupResult)
FINALIZE = Step("finalize", CleanupRequest, CleanupResult)
CHECK_TEMPLATE = Step("check_template", Subject, TemplateVerdict)
ADVANCE_ROLLOUT = Step("advance_rollout", AdvanceRequest, RolloutView)
PREFLIGHT = Step("preflight", PreflightRequest, Tried)
ASK_FOR_REPORT = Step("ask_for_report", RolloutRequest, bool)
MEASURE = Step("measure", MeasureRequest, Measured, calls_out=True)
NOTIFY = Step("notify", Notification, str, calls_out=True)
CHECK_SET = Step("check_set", Subject, SetChecked)
SURVEY_SET = Step("survey_set", Subject, Surveyed)
SYNC_MEMBERS = Step("sync_members", SyncRequest, Synced)
REPORT_SET = Step("report_set", SetReport, bool)
FINALIZE_SET = Step("finalize_set", Subject, bool)
SET_STEPS = (CHECK_SET, SURVEY_SET, SYNC_MEMBERS, REPORT_SET, FINALIZE_SET)
ROLLOUT_STEPS = (ADVANCE_ROLLOUT, PREFLIGHT, ASK_FOR_REPORT, MEASURE)
NOTIFICATION_WORKFLOW = "Notification"

PATIENT_SECONDS = 600
"""A step has this long as a regular activity."""
LONGEST_WORKFLOW_ID = 255
"""Temporal on PostgreSQL or MySQL stores no longer one."""
OUTAGE_ATTEMPTS = 2
"""At this attempt of a regular activity, an outage becomes a condition."""


def instance_workflow_id(subject: Subject) -> str:
    return _workflow_id("templateinstance", subject)


def template_workflow_id(subject: Subject) -> str:
    return _workflow_id("template", subject)


def set_workflow_id(subject: Subject) -> str:
    return _workflow_id("templateinstanceset", subject)


def rollout_workflow_id(template: Subject) -> str:
    return _workflow_id("rollout", template)


def _workflow_id(prefix: str, subject: Subject) -> str:
    """A name that does not fit is cut, and ends in a hash of the whole."""
    name, rest = subject.name, f"{prefix}/{subject.namespace}//{subject.uid}"
    if len(name) > (room := LONGEST_WORKFLOW_ID - len(rest)):
        digest = hashlib.sha256(name.encode()).hexdigest()[:8]
        name = f"{name[: room - len(digest) - 1]}~{digest}"
    return f"{prefix}/{subject.namespace}/{name}/{subject.uid}"
