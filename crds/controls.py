"""The windows, metrics and notifications of a rollout."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from crds.base import Duration, Model, Name, SpecModel, Timestamp, require, rules

Label = Annotated[str, Field(max_length=63, pattern=r"^[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$")]

_A_BOUND = "set min, max or both"


class SecretRef(SpecModel):
    name: Name
    """A Secret in this namespace."""


class Window(SpecModel):
    """A recurring span of time."""

    kind: Literal["allow", "deny"]
    """A `deny` window beats an `allow` window. Without any `allow`, all other times are open."""
    schedule: str = Field(max_length=200)
    """When it begins, as the five fields of cron."""
    duration: Duration
    """How long it lasts."""
    time_zone: str = Field(default="UTC", max_length=64)
    """An IANA name, such as Europe/Berlin. Default: UTC."""


Windows = Annotated[list[Window], Field(max_length=10)]


class PrometheusQuery(SpecModel):
    address: str = Field(max_length=2048, pattern=r"^https?://[^@?#\s]+$")
    """The server's URL, without /api/v1."""
    secret_ref: SecretRef | None = None
    """A Secret with `token`, or with `username` and `password`. It may have `ca.crt`."""
    query: str = Field(min_length=1, max_length=8192)
    """A Go template of PromQL. It sees .stage.namespaces, .stage.instances and .revision."""


class ThresholdRange(SpecModel):
    model_config = rules(("has(self.min) || has(self.max)", _A_BOUND))

    min: float | None = Field(default=None, allow_inf_nan=False)
    """The lowest value that is good."""
    max: float | None = Field(default=None, allow_inf_nan=False)
    """The highest value that is good."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.min is not None or self.max is not None, _A_BOUND)
        return self


class Metric(SpecModel):
    """A query whose results decide on a stage."""

    name: Label
    """The metric's name."""
    prometheus: PrometheusQuery
    """Where and what to ask."""
    threshold_range: ThresholdRange
    """A measurement is good if each series is within this."""
    initial_delay: Duration = "0s"
    """The time from the stage's passing its gates to the first measurement. Default: 0s."""
    interval: Duration = "1m"
    """The time between measurements, at least 1s. Default: 1m."""
    count: int = Field(default=3, ge=1, le=1000)
    """How many measurements must be good. Default: 3."""
    failure_limit: int = Field(default=0, ge=0, le=1000)
    """How many measurements may fail. Default: 0."""


class MetricStatus(Model):
    name: str
    """The metric's name."""
    good: int = 0
    """Measurements within the range."""
    failed: int = 0
    """Measurements outside it."""
    values: list[str] = []
    """The lowest and highest values of the last measurement."""
    message: str = ""
    """Why the last measurement gave no result."""
    measured_at: Timestamp | None = None
    """When the last measurement was made."""

    @property
    def summary(self) -> str:
        last = self.message or ", ".join(self.values) or "not measured yet"
        return f"{self.name}: {last} ({self.good} good, {self.failed} failed)"


NotifiedPhase = Literal[
    "Preflight",
    "Rejected",
    "Progressing",
    "Soaking",
    "Analyzing",
    "WaitingForApproval",
    "WaitingForWindow",
    "Paused",
    "Halted",
    "RollingBack",
    "RolledBack",
    "Complete",
]


class Receiver(SpecModel):
    secret_ref: SecretRef
    """A Secret whose key `address` holds a webhook's URL."""
    phases: list[NotifiedPhase] | None = Field(default=None, max_length=12)
    """The phases to report. Default: those that need a person, and `Complete`."""
