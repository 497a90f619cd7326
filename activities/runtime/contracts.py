"""What crosses Temporal: names, references and verdicts. Never a manifest or a value.

Running workflows hold these in their histories. So give a new field a default, and a renamed one
its released name as an alias.
"""

import hashlib
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Generic, Literal, TypeVar, cast

from pydantic import Discriminator, Field

from crds.refs import ObjectRef, Subject

RequestT = TypeVar("RequestT")
ResultT = TypeVar("ResultT")

FightOver = Annotated[str, Field(alias="contested")]
"""The object whose drift keeps coming back, or nothing."""
SourcesDigest = Annotated[str, Field(alias="sourced")]
"""A digest of the values that `valueFrom` gave, or nothing if there are none."""
UnfinalizedKinds = Annotated[tuple[str, ...], Field(alias="abandoned")]
"""The tracked kinds of an instance that was removed in spite of its finalizer.

The API server does that when a delete began before the finalizer was added.
"""


@dataclass(frozen=True, slots=True)
class Revision:
    """One generation of a Template."""

    namespace: str
    name: str
    generation: int
    number: int | None = None
    """Of its content, if the Template has a rollout."""
    turn: str | None = None
    """The instance's annotation of that name, as the pass has read it."""
    content: str | None = None
    """A short digest of its content."""
    reconcile: str | None = None
    """The awaited request that the pass answers."""


class WatchState(StrEnum):
    ACTIVE = "active"
    PENDING = "pending"
    INACTIVE = "inactive"


@dataclass(frozen=True, slots=True)
class Watches:
    """The health of the watches that concern one instance."""

    unwatched: tuple[str, ...] = ()
    """Its rendered kinds whose watch is refused, as in `trackedGVKs`."""
    sources: WatchState = WatchState.ACTIVE


@dataclass(frozen=True, slots=True)
class Refusal:
    """The API server has refused a rendered object."""

    ref: ObjectRef
    in_the_way: ObjectRef | None = None
    """A live object that someone has to delete first: its old version, or an orphan."""


@dataclass(frozen=True, slots=True)
class PassRequest:
    subject: Subject
    watches: Watches = Watches()
    fight_over: FightOver = ""
    render_key: str = ""
    """For apply: the key under which the worker that rendered keeps the objects."""
    cause: str = ""
    """Why the pass runs, for its Event and the log."""
    for_drift: bool = False
    """No input has changed, as far as the workflow knows."""
    late_kinds: tuple[str, ...] = ()
    """Kinds in which a superseded step may have created an object after it was pruned."""
    in_the_way: tuple[ObjectRef, ...] = ()
    """For repair: objects that must stay deleted, or no pass could ever succeed."""


@dataclass(frozen=True, slots=True)
class Obstacle:
    """What an instance waits for."""

    awaited: str
    """In a word or two, such as `wave 0`."""
    reason: str
    message: str
    has_failed: bool = False
    """The wait goes on all the same, in case the objects recover."""
    fails_in: float | None = None
    """Seconds until its timeout."""


@dataclass(frozen=True, slots=True, kw_only=True)
class _PassResult:
    template: str = ""
    """The instance's Template, as `namespace/name`."""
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
    """The first object that had to be written, if any."""
    sources_digest: SourcesDigest = ""
    recheck: bool = False
    """The result rests on something that no watch reports, such as denied access."""
    outputs_pending: bool = False
    freezes: bool = False
    """The instance is frozen as soon as the orphans are gone."""
    inputs_digest: str = ""
    """Of all that the render depends on. The orphans are unwanted only while it holds."""
    unannounced: str = ""
    """What was written, if the pass's Event is left to the prune."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Held(_PassResult):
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
    """The number of objects whose drift can be repaired from a saved render meanwhile."""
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
    Rendered | Applied | Held | Failed | Waiting | Deleting | Gone, Discriminator("verdict")
]


@dataclass(frozen=True, slots=True)
class Repaired:
    written: str = ""
    """The first object that had to be put back, if any."""
    way_is_clear: bool = False
    """An object that was in the way has just gone."""


@dataclass(frozen=True, slots=True)
class ObserveRequest:
    subject: Subject
    watches: Watches = Watches()
    fight_over: FightOver = ""
    orphans: tuple[ObjectRef, ...] = ()
    """Those that a pending prune is deleting."""
    sources_digest: SourcesDigest = ""
    """If set, the sources are read again and compared with it."""


@dataclass(frozen=True, slots=True)
class Observation:
    sources_changed: bool = False
    outputs_pending: bool = False
    pass_needed: bool = False
    """An object is gone or has lost its labels, or the instance itself is being deleted."""
    orphan_gone: bool = False
    obstacle: Obstacle | None = None
    """While the instance waits."""
    wait_is_over: bool = False
    is_unfinished: bool = False
    """The status shows a failure, a wait or a pending write that is not the pending prune's."""


@dataclass(frozen=True, slots=True)
class PendingDelete:
    """An object that a prune or a finalization could not remove yet."""

    ref: ObjectRef
    obstacle: str = ""
    blocked: bool = False
    """False while the object is merely slow to go."""


@dataclass(frozen=True, slots=True)
class CleanupRequest:
    subject: Subject
    orphans: tuple[ObjectRef, ...] = ()
    """What to prune. Finalization finds its objects by itself."""
    revision: Annotated[Revision | None, Field(alias="applied")] = None
    """What was applied. The status names it only once the orphans have been dealt with."""
    unfinalized_kinds: UnfinalizedKinds = ()
    last_digest: Annotated[str, Field(alias="known")] = ""
    """While the result would have this digest again, the activity fails and is retried."""
    inputs_digest: str = ""
    cause: str = ""
    unannounced: str = ""
    dependent_namespaces: tuple[str, ...] = ()
    """Where the instances are that depend on this one. "" stands for everywhere."""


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


class Task(StrEnum):
    """What a rollout has to do next. Each is also the name of the activity that does it."""

    BEGIN = "begin_rollout"
    PREFLIGHT = "preflight"
    APPROVAL = "await_approval"
    RELEASE = "release_stage"
    SOAK = "soak_stage"
    SETTLE = "settle_on_stable"
    NONE = "none"


@dataclass(frozen=True, slots=True)
class RolloutView:
    """Where a rollout stands. Its size does not depend on the fleet's."""

    task: Task = Task.NONE
    phase: str = ""
    revision: int = 0
    stable_revision: int = 0
    stage: str = ""
    message: str = ""
    stages: tuple[tuple[str, int, int], ...] = ()
    """The name of each, and how many of how many instances are updated."""
    failures: tuple[tuple[str, str], ...] = ()
    """Instances, each with its cause."""


SHOW = "show"
"""The signal by which a rollout's step tells its workflow of a new RolloutView."""


@dataclass(frozen=True)
class Step(Generic[RequestT, ResultT]):
    """An activity as workflows know it, so that they need not import its code."""

    name: str
    request: type[RequestT]
    result: type[ResultT]
    quick_seconds: int = 5
    """Its time as a local activity. Shorter than a workflow task, so it never outlives one."""
    endures: bool = False
    """It mostly waits, for as long as it takes, so it has no time limit and takes no one's turn."""


_PASS_RESULT = cast(type[PassResult], PassResult)

RENDER = Step("render", PassRequest, _PASS_RESULT, quick_seconds=3)
APPLY = Step("apply", PassRequest, _PASS_RESULT)
REPAIR = Step("repair", PassRequest, Repaired)
OBSERVE = Step("observe", ObserveRequest, Observation)
PRUNE = Step("prune", CleanupRequest, CleanupResult)
FINALIZE = Step("finalize", CleanupRequest, CleanupResult)
CHECK_TEMPLATE = Step("check_template", Subject, TemplateVerdict)
ROLLOUT_STEPS: dict[Task, Step[Subject, RolloutView]] = {
    task: Step(task.value, Subject, RolloutView, endures=True) for task in Task if task != Task.NONE
}

PATIENT_SECONDS = 600
"""A step's time as a regular activity."""
LONGEST_WORKFLOW_ID = 255
"""Temporal on PostgreSQL or MySQL stores no longer one."""
OUTAGE_ATTEMPTS = 2
"""At this attempt of a regular activity, an outage becomes a condition."""


def instance_workflow_id(subject: Subject) -> str:
    return _workflow_id("templateinstance", subject)


def template_workflow_id(subject: Subject) -> str:
    return _workflow_id("template", subject)


def rollout_workflow_id(template: Subject) -> str:
    return _workflow_id("rollout", template)


def _workflow_id(prefix: str, subject: Subject) -> str:
    """A name that does not fit is cut, and ends in a hash of the whole."""
    name, rest = subject.name, f"{prefix}/{subject.namespace}//{subject.uid}"
    if len(name) > (room := LONGEST_WORKFLOW_ID - len(rest)):
        digest = hashlib.sha256(name.encode()).hexdigest()[:8]
        name = f"{name[: room - len(digest) - 1]}~{digest}"
    return f"{prefix}/{subject.namespace}/{name}/{subject.uid}"
