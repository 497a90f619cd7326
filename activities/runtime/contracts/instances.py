"""Defines the steps of an instance and of a Template, with their requests and results."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Literal, cast

from pydantic import Discriminator, Field

from activities.runtime.contracts.step import Step
from crds.refs import ObjectRef, Subject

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


_PASS_RESULT = cast(type[PassResult], PassResult)

RENDER = Step("render", PassRequest, _PASS_RESULT, quick_seconds=3)
APPLY = Step("apply", PassRequest, _PASS_RESULT)
REPAIR = Step("repair", PassRequest, Repaired)
OBSERVE = Step("observe", ObserveRequest, Observation)
PRUNE = Step("prune", CleanupRequest, CleanupResult)
FINALIZE = Step("finalize", CleanupRequest, CleanupResult)
CHECK_TEMPLATE = Step("check_template", Subject, TemplateVerdict)
