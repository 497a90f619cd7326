"""What crosses Temporal: names, references and verdicts. Never a manifest or a value.

Running workflows hold these in their histories. Add fields with defaults; rename nothing.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, TypeVar

from crds.refs import ObjectRef

RequestT = TypeVar("RequestT")
ResultT = TypeVar("ResultT")


@dataclass(frozen=True, slots=True)
class Subject:
    """The Template or instance that a workflow is for. One made again has another UID."""

    namespace: str
    name: str
    uid: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True, slots=True)
class Revision:
    """One generation of a Template."""

    namespace: str
    name: str
    generation: int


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


class Verdict(StrEnum):
    RENDERED = "rendered"
    APPLIED = "applied"
    HELD = "held"
    """Frozen or suspended."""
    FAILED = "failed"
    DELETING = "deleting"
    GONE = "gone"


@dataclass(frozen=True, slots=True)
class PassRequest:
    subject: Subject
    watches: Watches = Watches()
    contested: str = ""
    """The object of a drift fight."""
    render_key: str = ""
    """For apply: where the worker that rendered keeps the objects."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """The result of render or apply. Apply may have to render again, so both give any verdict."""

    verdict: Verdict
    template: str = ""
    inherited: bool = False
    """Some workflow had already written the instance's status."""
    render_key: str = ""
    size: int = 0
    reason: str = ""
    message: str = ""
    lasting: bool = False
    """The failure should end only with a change that the watcher sees."""
    written: str = ""
    """The first object that was written."""
    sourced: str = ""
    """A digest of what `valueFrom` gave, if there is any."""
    recheck: bool = False
    """The result rests on something that no watch reports, such as denied access."""
    outputs_pending: bool = False
    freezes: bool = False
    """The instance is frozen as soon as the orphans are gone."""
    applied: Revision | None = None
    orphans: tuple[ObjectRef, ...] = ()


@dataclass(frozen=True, slots=True)
class ObserveRequest:
    subject: Subject
    watches: Watches = Watches()
    contested: str = ""
    orphans: tuple[ObjectRef, ...] = ()
    sourced: str = ""
    """The last pass's digest, if the sources are to be read again."""


@dataclass(frozen=True, slots=True)
class Observation:
    sources_changed: bool = False
    outputs_pending: bool = False
    pass_needed: bool = False
    """An object is gone or has lost its labels, or the instance itself is going."""
    orphan_gone: bool = False


@dataclass(frozen=True, slots=True)
class Leftover:
    """An object that a cleanup could not get rid of yet."""

    ref: ObjectRef
    obstacle: str = ""
    blocked: bool = False
    """False while it is merely taking its time."""


@dataclass(frozen=True, slots=True)
class CleanupRequest:
    subject: Subject
    orphans: tuple[ObjectRef, ...] = ()
    """What to prune. Finalization finds its objects by itself."""
    applied: Revision | None = None
    """For the status, which names a generation only once its orphans have been dealt with."""
    abandoned: tuple[str, ...] = ()
    """The tracked kinds of an instance that was removed in spite of its finalizer."""
    known: str = ""
    """The last result's digest. While that still holds, the activity fails and is retried."""


@dataclass(frozen=True, slots=True)
class CleanupResult:
    leftovers: tuple[Leftover, ...] = ()
    digest: str = ""
    outdated: bool = False
    """The Template or the instance has changed since the apply, so nothing was deleted."""


class TemplateVerdict(StrEnum):
    SETTLED = "settled"
    RETRY = "retry"
    GONE = "gone"


@dataclass(frozen=True)
class Step(Generic[RequestT, ResultT]):
    """An activity as workflows know it, so that they need not import its code."""

    name: str
    request: type[RequestT]
    result: type[ResultT]
    quick_seconds: int = 5
    """Its time as a local activity. Shorter than a workflow task, so it never outlives one."""


RENDER = Step("render", PassRequest, Outcome, quick_seconds=3)
APPLY = Step("apply", PassRequest, Outcome)
OBSERVE = Step("observe", ObserveRequest, Observation)
PRUNE = Step("prune", CleanupRequest, CleanupResult)
FINALIZE = Step("finalize", CleanupRequest, CleanupResult)
CHECK_TEMPLATE = Step("check_template", Subject, TemplateVerdict)

PATIENT_SECONDS = 600
"""A step's time as a regular activity."""
OUTAGE_ATTEMPTS = 2
"""At this attempt of a regular activity, an outage becomes a condition."""


def instance_workflow_id(subject: Subject) -> str:
    return f"templateinstance/{subject}/{subject.uid}"


def template_workflow_id(subject: Subject) -> str:
    return f"template/{subject}/{subject.uid}"
