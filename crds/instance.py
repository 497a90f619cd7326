"""The TemplateInstance kind."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, WithJsonSchema, model_validator

from crds.base import (
    Model,
    Name,
    NamespaceName,
    ObjectMeta,
    SpecModel,
    Timestamp,
    count_set,
    keyed_by,
    require,
    require_unique,
    rules,
)
from crds.conditions import Condition
from crds.refs import ObjectRef
from crds.rollout import DIGEST
from crds.sources import DEFAULT_NEEDS_SOURCE
from crds.sources import KeyRef as KeyRef
from crds.sources import ObjectFieldRef as ObjectFieldRef
from crds.sources import ValueFrom as ValueFrom
from crds.sources import ValueSource as ValueSource
from crds.template import LocalReference

WHOLE_OBJECT = "*"
Hold = Literal["Limit", "Rollout", "Rollback", "Data"]

_ONE_VALUE = "set exactly one of value and valueFrom"


_NumberOrDigest = Annotated[
    Annotated[int, Field(ge=1, strict=True)] | Annotated[str, Field(pattern=DIGEST)],
    WithJsonSchema({"x-kubernetes-int-or-string": True, "minimum": 1, "pattern": DIGEST}),
]


class TemplateRef(SpecModel):
    name: Name
    """The Template's name."""
    namespace: NamespaceName | None = None
    """The Template's namespace. Defaults to the instance's."""
    revision: _NumberOrDigest | None = None
    """Pins a revision of the Template's rollout that has been stable, by its number or digest."""


class ParameterOverride(SpecModel):
    """A value for one of the Template's parameters."""

    model_config = rules(
        ("has(dyn(self).value) != has(self.valueFrom)", _ONE_VALUE),
        ("!has(dyn(self).defaultValue) || has(self.valueFrom)", DEFAULT_NEEDS_SOURCE),
    )

    name: Name
    """The parameter's name."""
    value: Any = None
    """The value: any JSON but null."""
    value_from: ValueFrom | None = None
    """Read the value from the cluster."""
    default_value: Any = None
    """Used when the source is missing or access is denied, never during an outage."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(count_set(self.value, self.value_from) == 1, _ONE_VALUE)
        require(self.default_value is None or self.value_from is not None, DEFAULT_NEEDS_SOURCE)
        return self


class Dependency(SpecModel):
    name: Name
    """The instance's name."""
    namespace: NamespaceName | None = None
    """Defaults to this instance's. Another needs the same trust as valueFrom."""


class TemplateInstanceSpec(SpecModel):
    template_ref: TemplateRef
    """The Template to render."""
    parameters: list[ParameterOverride] = Field(
        default=[], max_length=500, json_schema_extra=keyed_by("name")
    )
    """Values for the Template's parameters."""
    service_account_ref: LocalReference | None = None
    """A ServiceAccount in this namespace, impersonated for valueFrom reads and a chart's lookup.
    It also writes the objects, if the Template has applyAs.instanceServiceAccount."""
    depends_on: list[Dependency] = Field(default=[], max_length=50)
    """Instances that must be Ready and pass their gate before anything new is applied."""
    suspend: bool = False
    """Neither apply nor prune while true. Outputs and deletion still work."""
    deletion_protection: bool | None = None
    """While true, the API server refuses to delete the instance, and a parent or a set holds it."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_unique([parameter.name for parameter in self.parameters], "parameter")
        return self


class ResolvedTemplateRef(Model):
    name: str
    """The Template's name."""
    namespace: str = ""
    """The Template's namespace."""
    generation: int | None = None
    """The Template's generation at the last pass that was not frozen or suspended."""
    revision: int | None = None
    """For a Template with a rollout: the revision of that pass."""


class PinStatus(Model):
    given: str
    """The value of spec.templateRef.revision."""
    revision: int
    """The number that it stands for."""
    digest: str = ""
    """The content that it stands for. Other content under that number is not applied."""


class AppliedAs(Model):
    user: str
    """A ServiceAccount's user name, template-operator:tenant, or operator."""
    template: str
    """The Template that calls for it, as namespace/name."""
    seal: str = ""
    """Proves that the operator wrote this for this instance. Without it, the rest is ignored."""

    @property
    def text(self) -> str:
        return f"{self.user} {self.template} {self.seal}"

    @classmethod
    def from_text(cls, text: str) -> Self | None:
        parts = text.split(" ")
        return cls(user=parts[0], template=parts[1], seal=parts[2]) if len(parts) == 3 else None


class ResolvedParameter(Model):
    name: str
    """The parameter's name."""
    value: str | None = None
    """The value, with exposeInStatus. JSON for lists and maps. Never a Secret's."""
    value_from: Any = None
    """The source, as in the spec. That of a Template's default has its namespace filled in."""
    used_default: bool | None = None
    """True if defaultValue stood in for the source."""
    fallback_reason: str | None = None
    """Why it did: AccessDenied, SourceNotFound or ResolutionFailed."""


class RenderedResource(Model):
    """An object that the instance owns or is about to create."""

    api_version: str
    """The object's apiVersion."""
    kind: str
    """The object's kind."""
    name: str
    """The object's name."""
    namespace: str | None = None
    """The object's namespace. Absent if it is cluster-scoped."""
    uid: str | None = None
    """The object's UID. Absent until it exists."""
    observed_generation: int | None = None
    """The object's generation after the last apply, for kinds that have one."""
    status: str | None = None
    """Failed if it could not be applied or deleted. Absent when fine."""
    message: str | None = None
    """The obstacle, on the first 20 failed entries."""
    pending_write: str | None = None
    """Set while a write or delete of it may be under way, to an ID of the step that sends it."""
    fingerprint: str | None = None
    """Of its manifest and of our fields in it, when they last agreed. The key is secret."""
    wave: int | None = None
    """Its wave, if not 0."""
    awaited: bool | None = None
    """True while the instance waits for it."""
    render_digest: str | None = None
    """For a Job with a TTL: a digest of the manifest that was applied. For a hook: its run."""
    outcome: str | None = None
    """For such a Job, or a hook, that has finished: Complete or Failed."""
    hook: bool | None = None
    """True for a chart's hook, which is never an orphan."""
    revision: int | None = None
    """The revision that rendered or dropped it, if that was not the stable one. 0 if unknown."""
    kept_fields: list[str] | None = None
    """The fields that a rollback could not take back, or * for the whole object."""
    held: Hold | None = None
    """Why this orphan stays: for a prune limit, until its rollout ends, after a rollback, or
    because it may hold data."""
    approved: bool | None = None
    """True for an orphan that approve-prune, or a rollout's approval, has let go."""

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef(self.api_version, self.kind, self.namespace or "", self.name)

    @property
    def may_exist(self) -> bool:
        """Otherwise each write of it was refused, or none was sent."""
        return bool(self.uid or self.pending_write or self.hook)


class Lookup(Model):
    """A read that the chart made."""

    api_version: str
    """The apiVersion asked for."""
    kind: str
    """The kind asked for."""
    namespace: str | None = None
    """Absent for all namespaces, or a cluster-scoped kind."""
    name: str | None = None
    """Absent for a list."""
    denied: bool | None = None
    """True if it was out of the chart's bounds, and so found nothing there."""
    digest: str | None = None
    """Of the objects of others that it found. For a Secret, of its version."""


class HookRun(Model):
    """One attempt at the hooks of an event."""

    id: str
    """The objects that it creates bear this."""
    done: list[str] = []
    """The hooks that have succeeded."""
    current: str | None = None
    """The hook that has been started."""
    deadline: Timestamp | None = None
    """When that one times out."""
    failure: str | None = None
    """Why it failed."""
    inputs: str | None = None
    """A digest of the inputs with which it failed. With others, it is tried again."""


class AskedApis(Model):
    """The APIs that a chart may ask about. The instance gets a pass when they change."""

    groups: list[str]
    """A digest of the name of each API group."""
    served: str
    """A digest of what the cluster served of them at the last apply."""


class Release(Model):
    """What Helm would keep in its record of a Helm release."""

    number: int
    """1 for the install, and one more for each change of the chart or its values."""
    is_upgrade: bool | None = None
    """The chart's .Release.IsUpgrade. Absent if a version before 0.3.0 made the last change."""
    digest: str
    """Of the chart and its values, with a key that is in the saved render."""
    inputs: str
    """A digest of what the values are made from, in case that key is lost."""
    pending: list[str] = []
    """The events whose hooks have yet to run, in order."""
    run: HookRun | None = None
    """The progress of the first of them."""
    revision: int | None = None
    """The Template's revision that made this change, if that was not the stable one."""
    has_delete_hooks: bool | None = None
    """True if the deletion of the instance has hooks to run."""


class Gate(Model):
    state: Literal["Passed", "Waiting", "Failed"]
    """Whether the objects are healthy and done with the last apply."""
    message: str | None = None
    """The object that is not, and what it lacks."""
    soaks_until: Timestamp | None = None
    """In a rollout, when its new Pods will have run for rollout.minSoak."""


class Wait(Model):
    since: Timestamp
    """When the wait began."""
    reason: str
    """The reason of Ready, unless the wait has failed."""
    wave: int | None = None
    """The wave that has yet to pass its gate."""
    inputs: str | None = None
    """A digest of the inputs that are being applied. With others, the wait begins anew."""


class TemplateInstanceStatus(Model):
    phase: str | None = None
    """Ready, Progressing or Failed, as the Ready condition says. Absent until known."""
    observed_generation: int | None = None
    """The generation that this status describes."""
    first_applied_at: Timestamp | None = None
    """When the first clean pass ended. Under sync.mode off, it marks the instance as frozen."""
    conditions: list[Condition] = Field(default=[], json_schema_extra=keyed_by("type"))
    """The result of each step."""
    resolved_template_ref: ResolvedTemplateRef | None = None
    """The Template that was rendered."""
    applied_as: AppliedAs | None = None
    """The identity that writes the objects, and that will delete them."""
    resolved_parameters: list[ResolvedParameter] | None = None
    """Where each parameter's value came from."""
    default_sources: list[ResolvedParameter] | None = None
    """The sources of the Template's defaults that the instance uses, which are watched for it."""
    # Atomic, or the API server records an owner for every entry and outgrows etcd.
    rendered_resources: list[RenderedResource] | None = Field(
        default=None, json_schema_extra={"x-kubernetes-list-type": "atomic"}
    )
    """The inventory, in apply order."""
    tracked_gvks: list[str] | None = Field(default=None, alias="trackedGVKs")
    """The kinds that may hold objects of this instance, as apps/v1/Deployment or /v1/ConfigMap."""
    matched_namespaces: list[str] | None = None
    """The first 100 namespaces that the parameters' namespaceSelectors matched."""
    outputs: dict[str, dict[str, str]] | None = Field(
        default=None, json_schema_extra={"x-kubernetes-map-type": "atomic"}
    )
    """The Template's outputs, by field name and key."""
    outputs_observed_at: Timestamp | None = None
    """When a value of outputs last changed."""
    gate: Gate | None = None
    """What a parent's wave and a dependent wait for, besides Ready."""
    wait: Wait | None = None
    """Set while the instance waits for a wave, a dependency, a hook or a deletion."""
    release: Release | None = None
    """For a chart: how often it has changed, and which hooks are due."""
    asked_apis: AskedApis | None = None
    """For a chart that reads .Capabilities.APIVersions."""
    lookups: list[Lookup] | None = None
    """The first 100 reads that the chart made."""
    applied_revision: int | None = None
    """For a Template with a rollout: the revision that a pass has last applied in full."""
    newer_revision: int | None = None
    """The revision that its Template's rollout has yet to give it."""
    rolled_back_from: int | None = None
    """The revision that it had been given, if a rollback has brought it to the present one."""
    pin: PinStatus | None = None
    """What spec.templateRef.revision has been found to mean."""
    observed_turn: str | None = None
    """The value of the annotation turn, as the last pass that ended had read it."""
    observed_set_turn: str | None = None
    """In a set's rollout: the turn that the set had written when the last pass that ended began."""
    observed_reconcile: str | None = None
    """The last request of `reconcile --wait` whose pass has ended, or has begun to wait."""
    observed_rotation: str | None = None
    """The last request of `rotate` for which new values have been generated and saved."""
    in_outage: bool | None = None
    """True if the last pass failed because something could not be reached."""
    held_orphans: str | None = None
    """Set while orphans wait for approve-prune, to an ID of that very set."""
    object_count: int | None = None
    """What a prune limit in percent is taken of: the size of the last render that was not held."""
    child_count: int | None = None
    """The child instances in that render, if they were more than three."""
    claim_prefixes: list[str] | None = None
    """How the claims of its StatefulSets, past ones too, are named: namespace/name, without the
    Pod's number."""
    applied_inputs: str | None = None
    """Set while all objects are applied, to a digest of the inputs that they were rendered from."""
    applied_content: str | None = None
    """A digest of the Template's content, as a pass has last applied it in full. Empty if that was
    of another Template."""
    saved_render: str | None = None
    """Set while the last render is saved, to a digest of the inputs that it was applied with."""
    workflow_id: str | None = Field(default=None, alias="workflowID")
    """The ID of this instance's workflow in Temporal."""


class TemplateInstance(Model):
    """Binds a Template: its objects are rendered, applied and, in the end, deleted."""

    metadata: ObjectMeta
    spec: TemplateInstanceSpec
    """The Template and the values for it."""
    status: TemplateInstanceStatus = Field(default_factory=TemplateInstanceStatus)
    """What was applied, and why anything is stuck."""

    @property
    def template_namespace(self) -> str:
        return self.spec.template_ref.namespace or self.metadata.namespace
