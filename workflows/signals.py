"""Defines what the watcher says to workflows: look again or, to a rollout, a report."""

from dataclasses import dataclass, field
from enum import IntEnum

from activities.runtime.contracts.instances import UnfinalizedKinds, Watches
from sets.tally import Tally

LOOK_AGAIN = "look_again"
REPORT = "report"
CURRENT_STEP = "current_step"


class Cause(IntEnum):
    """A greater cause covers the lesser ones."""

    STATUS = 1
    """An object's status changed, or the object went: refresh outputs and health."""
    SOURCE = 2
    """An object that a parameter reads changed: a pass, if the value is now another."""
    DRIFT = 3
    """Someone edited a rendered field: a pass, slowed down if that keeps happening."""
    CHANGE = 4
    """The instance, its Template or its namespace changed: a pass at once."""


@dataclass(frozen=True, slots=True)
class Signal:
    cause: Cause
    reason: str
    watches: Watches = field(default_factory=Watches)
    indexed: bool = False
    """The search attributes are registered."""
    unfinalized_kinds: UnfinalizedKinds = ()
    feedback: bool = False
    """The source that changed is written by this instance, or by one that it feeds."""
    late_kinds: tuple[str, ...] = ()
    """Kinds in which an object has appeared that the instance's inventory lacks."""
    dependent_namespaces: tuple[str, ...] = ()
    applied_as: str = ""
    """With `unfinalized_kinds`, this is the text of the instance's last `status.appliedAs`."""
    progress_in: tuple[str, ...] = ()
    """If set, all that has happened is a change of status in these kinds, which nothing awaits."""


@dataclass(frozen=True, slots=True)
class SetSignal:
    cause: Cause
    """CHANGE asks for a survey. SOURCE puts the namespaces before those that wait already."""
    namespaces: tuple[str, ...] = ()
    tally: Tally | None = None


@dataclass(frozen=True, slots=True)
class PackedReport:
    packed: str
    """This is a `rollouts.report.Report`, which only a step unpacks."""
    edition: str
    size: int
    """It has this many members."""
