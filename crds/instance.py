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
    """Stands in when the source is missing or access is denied, but never during an outage."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(count_set(self.value, self.value_from) == 1, _ONE_VALUE)
        require(self.default_value is None or self.value_from is not None, DEFAULT_NEEDS_SOURCE)
        return self


class Dependency(SpecModel):
    name: Name
    """The instance's name."""
    namespace: NamespaceName | None = None
    """Its namespace. Defaults to this instance's. Another one needs the same trust as
    `valueFrom`."""


class TemplateInstanceSpec(SpecModel):
    template_ref: TemplateRef
    """The Template to render, by default from this namespace."""
    parameters: list[ParameterOverride] = Field(
        default=[], max_length=500, json_schema_extra=keyed_by("name")
    )
    """Values for the Template's parameters."""
    service_account_ref: LocalReference | None = None
    """The ServiceAccount for `valueFrom` and `lookup`. Under `applyAs.instanceServiceAccount` it
    also writes the objects."""
    depends_on: list[Dependency] = Field(default=[], max_length=50)
    """Instances that must be Ready and pass their gate first."""
    suspend: bool = False
    """Neither apply nor prune while true. Outputs and deletion still work."""
    deletion_protection: bool | None = None
    """Refuse to delete the instance while true. A parent or set keeps it too."""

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
    """The Template's generation at the last pass that was not frozen or suspended. An older
    revision has the generation that introduced it."""
    revision: int | None = None
    """The revision of that pass, if the Template has a rollout."""


class PinStatus(Model):
    given: str
    """The value of spec.templateRef.revision."""
    revision: int
    """The number that it stands for."""
    digest: str = ""
    """A digest of the pinned content. Other content under that number is not applied."""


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
    """The value, if the parameter has `exposeInStatus`. Lists and maps are JSON. A Secret's value
    never appears."""
    value_from: Any = None
    """The source, as in the spec. For a Template's default, the namespace is filled in."""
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
    """`Failed` if the object could not be applied or deleted. Otherwise it is absent."""
    message: str | None = None
    """The obstacle, on the first 20 failed entries."""
    pending_write: str | None = None
    """The ID of a step that may still write or delete the object."""
    fingerprint: str | None = None
    """A keyed digest of the manifest and the live fields when they last agreed. While it matches,
    the object needs no dry run."""
    wave: int | None = None
    """Its wave, if not 0."""
    awaited: bool | None = None
    """True while the instance waits for it."""
    render_digest: str | None = None
    """For a Job with a TTL, a digest of the applied manifest. For a hook, the ID of its run."""
    outcome: str | None = None
    """`Complete` or `Failed`, once such a Job or a hook has finished."""
    hook: bool | None = None
    """True for a chart's hook, which is never an orphan."""
    revision: int | None = None
    """The revision that rendered or dropped it, if that was not the stable one. 0 if unknown."""
    kept_fields: list[str] | None = None
    """The fields that a rollback could not take back, or * for the whole object."""
    held: Hold | None = None
    """Why this orphan stays: a prune `Limit`, an unfinished `Rollout`, a `Rollback`, or the `Data`
    that it may hold."""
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
    """The namespace asked for. It is absent for all namespaces, and for a cluster-scoped kind."""
    name: str | None = None
    """The name asked for. It is absent for a list."""
    denied: bool | None = None
    """True if it was out of the chart's bounds, and so found nothing there."""
    digest: str | None = None
    """A digest of the objects found that are not the instance's own. For a Secret it covers only
    the version."""


class HookRun(Model):
    """One attempt at the hooks of an event."""

    id: str
    """The ID that this run's hooks are annotated with."""
    done: list[str] = []
    """The hooks that have succeeded."""
    current: str | None = None
    """The hook that has been started."""
    deadline: Timestamp | None = None
    """When that one times out."""
    failure: str | None = None
    """Why it failed."""
    inputs: str | None = None
    """A digest of the inputs with which it failed. It is tried again when they change."""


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
    """A digest of the chart and its values. Its key is in the saved render."""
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
    """Names the object that holds the gate up, and what it lacks."""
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
    """A digest of the inputs that are being applied. The wait begins again when they change."""


class TemplateInstanceStatus(Model):
    phase: str | None = None
    """`Ready`, `Progressing` or `Failed`, following the condition `Ready`."""
    observed_generation: int | None = None
    """The generation of the last pass. It moves once any orphans' deletes are sent."""
    first_applied_at: Timestamp | None = None
    """When the first clean pass ended. Under `sync.mode: off` the instance then froze."""
    conditions: list[Condition] = Field(default=[], json_schema_extra=keyed_by("type"))
    """The result of each step."""
    resolved_template_ref: ResolvedTemplateRef | None = None
    """The Template that was rendered."""
    applied_as: AppliedAs | None = None
    """The identity that writes and deletes the objects."""
    resolved_parameters: list[ResolvedParameter] | None = None
    """Where each parameter's value came from."""
    default_sources: list[ResolvedParameter] | None = None
    """Internal. The sources of the Template's defaults that are read and watched for this
    instance."""
    # Atomic, or the API server records an owner for every entry and outgrows etcd.
    rendered_resources: list[RenderedResource] | None = Field(
        default=None, json_schema_extra={"x-kubernetes-list-type": "atomic"}
    )
    """The inventory, in apply order."""
    tracked_gvks: list[str] | None = Field(default=None, alias="trackedGVKs")
    """Internal. The kinds that may hold objects of this instance, as apps/v1/Deployment or
    /v1/ConfigMap."""
    matched_namespaces: list[str] | None = None
    """The first 100 namespaces that a `namespaceSelector` matched."""
    outputs: dict[str, dict[str, str]] | None = Field(
        default=None, json_schema_extra={"x-kubernetes-map-type": "atomic"}
    )
    """The outputs, by field and key."""
    outputs_observed_at: Timestamp | None = None
    """When an output last changed."""
    gate: Gate | None = None
    """Whether the objects are healthy and finished: `Passed`, `Waiting` or `Failed`."""
    wait: Wait | None = None
    """What the instance is waiting for."""
    release: Release | None = None
    """A chart's count of changes, and its pending hooks."""
    asked_apis: AskedApis | None = None
    """Internal. What a chart may have read from .Capabilities.APIVersions."""
    lookups: list[Lookup] | None = None
    """A chart's first 100 reads."""
    applied_revision: int | None = None
    """The revision last applied in full."""
    newer_revision: int | None = None
    """The revision that it has yet to get."""
    rolled_back_from: int | None = None
    """The revision that a rollback took from it."""
    pin: PinStatus | None = None
    """The revision that it is pinned to."""
    observed_turn: str | None = None
    """Internal. The annotation templates.v2.stakater.com/turn, as the last finished pass read
    it."""
    observed_set_turn: str | None = None
    """Internal. The turn that a set's rollout had written when the last finished pass began."""
    observed_reconcile: str | None = None
    """Internal. The last request of `reconcile --wait` whose pass has ended or begun to wait. Such
    a request is a value of reconcile.stakater.com/timestamp that ends in /awaited."""
    observed_rotation: str | None = None
    """Internal. The last request of `rotate` for which new values have been generated and saved."""
    in_outage: bool | None = None
    """True if the last pass could not reach something."""
    held_orphans: str | None = None
    """Identifies the orphans that wait for `approve-prune`."""
    object_count: int | None = None
    """Internal. The size of the last render that was not held. A prune limit is a percentage of
    this."""
    child_count: int | None = None
    """Internal. The number of child instances in that render, if there were more than three."""
    claim_prefixes: list[str] | None = None
    """Internal. How the claims of its last 100 StatefulSet claim templates are named, as
    namespace/name without the Pod's number. A deletion finds by these the claims that stay."""
    applied_inputs: str | None = None
    """Internal. A digest of the inputs, set while all objects are applied. It reveals no secret."""
    applied_content: str | None = None
    """Internal. A digest of the Template's content as last applied in full, or empty if that was
    another Template. It tells a frozen instance that newer content is waiting."""
    saved_render: str | None = None
    """Internal. A digest of the inputs of the saved render, set while there is one. It reveals no
    secret."""
    workflow_id: str | None = Field(default=None, alias="workflowID")
    """Its workflow in Temporal."""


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
