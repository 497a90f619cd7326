"""Defines what can give rise to a decision. These cross Temporal, so new fields need defaults."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Reported:
    """A new report has come."""

    after_outage: bool = False
    """The workflow has been held up, so the members' workflows may have been too."""
    kind: Literal["reported"] = "reported"


@dataclass(frozen=True, slots=True)
class DryRun:
    """Says what the revision would do to one member."""

    created: int = 0
    changed: int = 0
    deleted: int = 0
    large_prune: str = ""
    """If the orphans are more than the prune limit allows, this is their digest."""
    shared_crds: tuple[str, ...] = ()
    """The revision would change these CRDs."""
    reason: str = ""
    """If the pass would fail, this is the reason."""
    message: str = ""
    fails_already: bool = False
    """It fails on the stable revision too."""
    unchecked: int = 0


@dataclass(frozen=True, slots=True)
class Examined:
    """Holds what preflight has found out about one member."""

    key: str
    stages: tuple[str, ...] | None = None
    """These stages select it. None says that it is no member after all."""
    dry_run: DryRun | None = None
    foreign_parameters: tuple[str, ...] = ()
    """It sets these parameters, which only other revisions declare."""


@dataclass(frozen=True, slots=True)
class Tried:
    """Preflight has examined some more members."""

    rollout_id: str
    generation: int
    examined: tuple[Examined, ...] = ()
    refusal: str = ""
    """This says why the revision can't be used at all."""
    kind: Literal["tried"] = "tried"


@dataclass(frozen=True, slots=True)
class Measurement:
    key: str
    serial: int
    values: tuple[str, ...] = ()
    """These are text, since JSON has neither NaN nor infinity."""
    trouble: str = ""


@dataclass(frozen=True, slots=True)
class Measured:
    rollout_id: str
    taken_at: float
    measurements: tuple[Measurement, ...] = ()
    kind: Literal["measured"] = "measured"


Event = Reported | Tried | Measured
