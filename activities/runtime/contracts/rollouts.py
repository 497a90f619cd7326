"""Defines the steps of a rollout and of its notifications, with their requests and results."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Discriminator

from activities.runtime.contracts.step import Step
from crds.names import TEMPLATE_KIND
from crds.raw import Json
from crds.refs import Subject
from rollouts.actions import Measure, Try
from rollouts.events import Event, Measured, Tried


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


ADVANCE_ROLLOUT = Step("advance_rollout", AdvanceRequest, RolloutView)
PREFLIGHT = Step("preflight", PreflightRequest, Tried)
ASK_FOR_REPORT = Step("ask_for_report", RolloutRequest, bool)
MEASURE = Step("measure", MeasureRequest, Measured, calls_out=True)
NOTIFY = Step("notify", Notification, str, calls_out=True)
ROLLOUT_STEPS = (ADVANCE_ROLLOUT, PREFLIGHT, ASK_FOR_REPORT, MEASURE)
NOTIFICATION_WORKFLOW = "Notification"
