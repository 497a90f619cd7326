"""Defines what a decision asks for. Each is carried out only after the new ledger is stored."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Tell:
    """Annotate the member with its turn, which makes it read the ledger."""

    key: str
    turn: str


@dataclass(frozen=True, slots=True)
class Candidate:
    key: str
    namespace: str
    name: str
    needs_dry_run: bool


@dataclass(frozen=True, slots=True)
class Try:
    """Examine these members for the preflight, and answer with `Tried`."""

    rollout_id: str
    revision: int
    candidates: tuple[Candidate, ...]
    failures_wanted: int
    """This many more failures settle the preflight, so the rest need not be tried."""


@dataclass(frozen=True, slots=True)
class Measure:
    """Measure some metrics of the current stage, and answer with `Measured`."""

    rollout_id: str
    due: tuple[tuple[str, int], ...]
    """Each has a metric's key, and the serial number of this measurement."""
    namespaces: str
    instances: str
    """These two are patterns that match the names of the stage's members."""


@dataclass(frozen=True, slots=True)
class AskForReport:
    """Ask the watcher for a report after this many seconds, unless one comes by itself."""

    seconds: float = 0


Action = Tell | Try | Measure | AskForReport
