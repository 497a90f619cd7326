"""The `spec.rollout` and `status.rollout` of a Template or a set."""

import hashlib
import json
from enum import StrEnum
from typing import Literal, Self

from pydantic import Field, model_validator

from crds.base import (
    Amount,
    Duration,
    Json,
    LabelSelector,
    Model,
    SpecModel,
    Timestamp,
    keyed_by,
    require,
    require_unique,
    rules,
)
from crds.conditions import Condition
from crds.controls import Label, Metric, MetricStatus, Receiver, Windows
from crds.names import ABORT_ANNOTATION, APPROVE_ANNOTATION, PAUSE_ANNOTATION, RETRY_ANNOTATION

LAST_STAGE = "rest"
FAILURES_LISTED = 20
DIGEST = r"^[0-9a-f]{32}$"
SETTINGS = (
    *("rollout", "targetNamespaces", "applyAs", "sync", "description"),
    *("generators", "removal", "createNamespaces", "deletionPolicy"),
)
"""These fields of a Template or a set are not content. They hold at once for all instances."""

_NAME_IS_TAKEN = f"the name {LAST_STAGE} is kept for the instances that no stage takes"
_UNIQUE_NAMES = "each stage needs a name of its own"


def content_in(spec: Json) -> Json:
    return {key: value for key, value in spec.items() if key not in SETTINGS}


def settings_in(spec: Json) -> Json:
    return {key: value for key, value in spec.items() if key in SETTINGS}


def content_digest(content: Json) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


def parameters_in(content: Json) -> list[str]:
    return [parameter["name"] for parameter in content.get("parameters", ())]


class Stage(SpecModel):
    """Some of the instances. With neither a selector nor a count, all that are left."""

    model_config = rules((f"self.name != '{LAST_STAGE}'", _NAME_IS_TAKEN))

    name: Label
    """The stage's name."""
    selector: LabelSelector | None = None
    """Takes instances by their labels."""
    namespace_selector: LabelSelector | None = None
    """Takes instances by their namespace's labels."""
    count: Amount | None = None
    """Takes only this number or percentage, by namespace and name. It takes at least 1."""
    approval: bool = False
    """Wait for `rollout approve` before this stage."""
    soak: Duration = "0s"
    """How long the stage must stay healthy before the next."""
    windows: Windows | None = None
    """These replace the rollout's windows for this stage."""
    analysis: list[Metric] = Field(default=[], max_length=10, json_schema_extra=keyed_by("name"))
    """Metrics that must be good once the stage has passed its gates."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.name != LAST_STAGE, _NAME_IS_TAKEN)
        return self


class Rollout(SpecModel):
    model_config = rules(
        (
            "!has(self.stages) || self.stages.all(a, self.stages.exists_one(b, a.name == b.name))",
            _UNIQUE_NAMES,
        )
    )

    stages: list[Stage] = Field(default=[], max_length=20)
    """An instance belongs to the first stage that takes it, or else to `rest`."""
    max_concurrent: Amount = "25%"
    """How many instances may update at once, at least 1. Default: 25%."""
    max_failures: Amount = 0
    """How many instances may fail. Default: 0."""
    progress_deadline: Duration = "10m"
    """How long one instance may take to pass its gate. Default: 10m."""
    min_soak: Duration = "30s"
    """How long the first and last instances' new Pods must stay Ready. Default: 30s."""
    on_failure: Literal["Rollback", "Halt"] = "Rollback"
    """`Halt` stops the rollout. `Rollback`, the default, also takes updated instances back."""
    preflight: bool = True
    """Dry-run the revision for every instance first. Default: true."""
    history_limit: int = Field(default=10, ge=0, le=100)
    """How many revisions are kept, besides those in use. Default: 10."""
    oldest_revision: int = Field(default=0, ge=0)
    """Pins of earlier revisions no longer hold."""
    windows: Windows = []
    """When instances may be updated. Default: always."""
    notify: list[Receiver] = Field(default=[], max_length=5)
    """Webhooks that are told of phases."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_unique([stage.name for stage in self.stages], "stage")
        return self

    def stage(self, name: str) -> Stage | None:
        return next((stage for stage in self.stages if stage.name == name), None)


class Phase(StrEnum):
    PREFLIGHT = "Preflight"
    REJECTED = "Rejected"
    PROGRESSING = "Progressing"
    SOAKING = "Soaking"
    ANALYZING = "Analyzing"
    WAITING_FOR_APPROVAL = "WaitingForApproval"
    WAITING_FOR_WINDOW = "WaitingForWindow"
    PAUSED = "Paused"
    HALTED = "Halted"
    ROLLING_BACK = "RollingBack"
    ROLLED_BACK = "RolledBack"
    COMPLETE = "Complete"


REFUSED = (Phase.REJECTED, Phase.HALTED, Phase.ROLLED_BACK)
"""The revision stays so until a retry or another edit."""
RETRIABLE = (*REFUSED, Phase.ROLLING_BACK)
AT_REST = (Phase.WAITING_FOR_APPROVAL, Phase.WAITING_FOR_WINDOW, Phase.PAUSED)
"""The rollout waits for a person or a time, which may take days."""
SUPERSEDED = "Superseded"


class InstanceFailure(Model):
    instance: str
    """The instance, as namespace/name."""
    reason: str
    """Its `Ready` reason, `Degraded` or `ProgressDeadlineExceeded`. A set adds `InvalidMember`,
    `NamespaceNotFound`, `OwnershipConflict` and `ScopeNotPermitted`."""
    message: str = ""
    """The start of the instance's own message."""


class Counts(Model):
    total: int = 0
    """The number of instances."""
    updated: int = 0
    """Instances that run the revision."""
    failed: int = 0
    """Instances that count against `maxFailures`."""
    skipped: int = 0
    """Instances that were deleted, frozen or suspended."""
    pinned: int = 0
    """Instances skipped for a pin."""
    unhealthy_before: int = 0
    """Instances that were already unhealthy. They never count as failed."""


class StageStatus(Counts):
    name: str
    """The stage's name."""


class PreflightSummary(Model):
    instances: int = 0
    """How many instances were tried."""
    created: int = 0
    """Objects that would be created."""
    changed: int = 0
    """Objects that would be changed."""
    deleted: int = 0
    """Objects that would be deleted or released."""
    failing_already: int = 0
    """Instances that fail on the stable revision too."""
    unchecked: int | None = None
    """Objects that can be validated only once a hook or an earlier wave has run."""
    dropped_parameters: list[str] | None = None
    """The first 20 instances that still set a parameter which the revision no longer declares."""


class RevisionStatus(Model):
    revision: int
    """The revision's number."""
    digest: str
    """A digest of its content."""
    created_at: Timestamp
    """When the operator first saw it."""
    result: str
    """The last phase of its rollout, or Superseded."""
    content: str | None = None
    """An instance that runs it has this in status.appliedContent."""
    adopted: bool | None = None
    """True if it was never rolled out, but was what instances ran when the rollout was added."""
    change_cause: str | None = None
    """The annotation kubernetes.io/change-cause when it was first seen."""


class RolloutStatus(Counts):
    phase: str = Phase.PREFLIGHT
    """Preflight, Rejected, Progressing, Soaking, Analyzing, WaitingForApproval, WaitingForWindow,
    Paused, Halted, RollingBack, RolledBack or Complete."""
    id: str = ""
    """Identifies this try at the revision."""
    observed_generation: int | None = None
    """The generation that this describes."""
    revision: int = 0
    """The revision in the spec."""
    stable_revision: int = 0
    """The last revision that completed, or 0."""
    stage: str | None = None
    """The current or last stage."""
    stages: list[StageStatus] = []
    """The name and counts of each stage."""
    approval: str | None = None
    """The approval that it waits for."""
    opens_at: Timestamp | None = None
    """When the awaited window opens."""
    analysis: list[MetricStatus] | None = None
    """The latest measurements."""
    is_stalled: bool | None = Field(default=None, alias="stalled")
    """True if it won't complete unless someone acts."""
    failures: list[InstanceFailure] = []
    """The first 20 failed instances."""
    preflight: PreflightSummary | None = None
    """What the dry run found."""
    message: str = ""
    """What it waits for, or why it stopped."""
    history: list[RevisionStatus] = []
    """The kept revisions."""
    earlier_parameters: list[str] | None = None
    """Parameters of earlier revisions, which instances may still set."""
    report_request: str | None = None
    """Internal. A new value asks the watcher for a report on the instances."""
    workflow_id: str | None = Field(default=None, alias="workflowID")
    """Its workflow in Temporal."""

    @property
    def is_under_way(self) -> bool:
        return self.phase not in (*REFUSED, Phase.COMPLETE)


class RolledStatus(Model):
    """The part of a status that Templates and sets share."""

    observed_generation: int | None = None
    """The generation that this describes."""
    conditions: list[Condition] = Field(default=[], json_schema_extra=keyed_by("type"))
    """The results of the checks."""
    rollout: RolloutStatus | None = None
    """The progress of the newest revision."""
    revision_key: str | None = Field(default=None, repr=False)
    """The key of the rollout's encrypted ControllerRevisions."""


def newest_revision_of(template: Json) -> int:
    """Returns the revision that the instances are to get in the end, or 0 without a rollout."""
    status = template.get("status", {}).get("rollout", {})
    is_dropped = status.get("phase") in RETRIABLE
    return int(status.get("stableRevision" if is_dropped else "revision", 0))


def is_retry_asked(template: Json, rollout_id: str, phase: str) -> bool:
    asked = template["metadata"].get("annotations", {}).get(RETRY_ANNOTATION)
    return asked == rollout_id and phase in RETRIABLE


def is_late_abort_asked(template: Json, rollout_id: str, phase: str) -> bool:
    """Of a rollout that has stopped with instances left on a revision that is not stable."""
    asked = template["metadata"].get("annotations", {}).get(ABORT_ANNOTATION)
    has_stable = bool(template.get("status", {}).get("rollout", {}).get("stableRevision"))
    return has_stable and asked == rollout_id and phase in (Phase.REJECTED, Phase.HALTED)


def edition_of(template: Json) -> str:
    """Returns a digest that changes with the spec, and with each request to the rollout."""
    metadata = template["metadata"]
    requests = APPROVE_ANNOTATION, PAUSE_ANNOTATION, ABORT_ANNOTATION, RETRY_ANNOTATION
    asked = {key: metadata.get("annotations", {}).get(key) for key in requests}
    return f"{metadata['generation']}-{content_digest(asked)[:10]}"


def revision_key_of(template: Json) -> str:
    return str(template.get("status", {}).get("revisionKey", ""))


def needs_workflow(template: Json) -> bool:
    """Whether the Template's rollout has anything to do."""
    if "rollout" not in template["spec"]:
        return False
    status = template.get("status", {}).get("rollout", {})
    state = status.get("id", ""), status.get("phase", "")
    return (
        status.get("observedGeneration") != template["metadata"]["generation"]
        or status.get("phase") not in (*REFUSED, Phase.COMPLETE)
        or not revision_key_of(template)  # An earlier version has left its copies unencrypted.
        or is_retry_asked(template, *state)
        or is_late_abort_asked(template, *state)
    )
