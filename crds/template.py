"""The Template kind."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from crds.base import (
    AccountName,
    Amount,
    Duration,
    LabelSelector,
    Model,
    Name,
    ObjectMeta,
    SpecModel,
    count_set,
    keyed_by,
    require,
    require_unique,
    rules,
)
from crds.refs import Subject
from crds.rollout import RolledStatus, Rollout, content_digest, content_in
from crds.sources import DEFAULT_NEEDS_SOURCE, ValueFrom

ParameterType = Literal["string", "number", "bool", "array", "object"]
Identifier = Annotated[str, Field(max_length=253, pattern=r"^[a-zA-Z][a-zA-Z0-9]*$")]
JsonPath = Annotated[str, Field(min_length=1, max_length=1024)]
Expression = Annotated[str, Field(min_length=1, max_length=4096)]

# kubectl reads an unquoted `off` as false, so the schema has no type and admits both.
SyncMode = Annotated[
    Literal["off", "revert", "strict"],
    BeforeValidator(lambda mode: "off" if mode is False else mode),
    WithJsonSchema({"enum": ["off", "revert", "strict", False]}),
]

_EXACT_SEMVER = r"^v?\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$"
_ONE_ENGINE = "set exactly one of gotemplate, helm and jinja2"
_REQUIRED_OR_FIXED = "a parameter can't be both required and disableOverride"
_ONE_SOURCE = "set exactly one of from and fromAll"
_ONE_DEFAULT = "set value or valueFrom, not both; defaultValue stands in for a missing source"
_NO_OUTPUT = "only an instance can have an outputRef; for a default, use objectFieldRef"
_ONE_ACCOUNT = "set exactly one of serviceAccount and instanceServiceAccount"
_FOR_EACH = "forEach needs from and keyTemplate"


class Parameter(SpecModel):
    """A value that instances may set."""

    model_config = rules(
        (
            "!(has(self.required) && self.required"
            " && has(self.disableOverride) && self.disableOverride)",
            _REQUIRED_OR_FIXED,
        ),
        ("!(has(dyn(self).value) && has(self.valueFrom))", _ONE_DEFAULT),
        ("!has(dyn(self).defaultValue) || has(self.valueFrom)", DEFAULT_NEEDS_SOURCE),
        ("!has(self.valueFrom) || !has(self.valueFrom.outputRef)", _NO_OUTPUT),
    )

    name: Name
    """The name under `.parameters`."""
    value: Any = None
    """The default, which may be any JSON."""
    value_from: ValueFrom | None = None
    """Reads the default from the cluster, with the Template's trust."""
    default_value: Any = None
    """Stands in if that source is missing or denied, but never during an outage."""
    type: ParameterType | None = None
    """`string`, `number`, `bool`, `array` or `object`. Scalars reach the template as strings."""
    required: bool = False
    """Every instance must set it. The default is ignored."""
    disable_override: bool = False
    """No instance may set it."""
    expose_in_status: bool = False
    """Record the value in the instance's status, unless it is from a Secret."""
    description: str | None = None
    """What the parameter is for."""
    enum: list[Any] | None = None
    """The only values allowed."""
    pattern: str | None = None
    """An RE2 expression that a scalar value must match."""
    raw: bool = False
    """Let a value from an untrusted namespace add YAML structure through line breaks."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(not (self.required and self.disable_override), _REQUIRED_OR_FIXED)
        require(count_set(self.value, self.value_from) < 2, _ONE_DEFAULT)
        require(self.default_value is None or self.value_from is not None, DEFAULT_NEEDS_SOURCE)
        require(not (self.value_from and self.value_from.output_ref), _NO_OUTPUT)
        return self


class NamespaceList(SpecModel):
    literal: list[str] = []
    """Namespace names. "*" stands for all."""


class ExplicitNamespaces(SpecModel):
    allow: NamespaceList | None = None
    """These namespaces are admitted. With neither this nor a selector, all are."""
    deny: NamespaceList | None = None
    """These namespaces are refused, whatever else matches."""


class TargetNamespaces(SpecModel):
    explicit: ExplicitNamespaces | None = None
    """Admits or refuses namespaces by name."""
    selector: LabelSelector | None = None
    """Admits namespaces by their labels, besides those allowed by name."""


class Sync(SpecModel):
    mode: SyncMode = "off"
    """`off`, the default, applies once. `revert` follows changes and undoes drift. `strict` also
    refuses edits by others."""
    ignore_fields: list[JsonPath] = Field(default=[], max_length=100)
    r"""Fields that others may change, as dotted paths with `[*]`, `[0]` and `\.`."""
    wave_timeout: Duration = "10m"
    """How long a wave may take to pass its gate. Default: 10m."""
    prune_limit: Amount | None = None
    """Pruning more than this number or percentage of objects needs approval. Default:
    `--prune-limit`."""


class ApplyAs(SpecModel):
    model_config = rules(
        ("has(self.serviceAccount) != has(self.instanceServiceAccount)", _ONE_ACCOUNT)
    )

    service_account: AccountName | None = None
    """An account in the Template's namespace."""
    instance_service_account: AccountName | None = None
    """An account in each instance's namespace. An instance's serviceAccountRef replaces it."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(count_set(self.service_account, self.instance_service_account) == 1, _ONE_ACCOUNT)
        return self


class ObjectMatch(SpecModel):
    group: str | None = Field(default=None, max_length=253)
    """The API group, "" for the core one."""
    kind: Name | None = None
    """The kind."""
    name: Name | None = None
    """The name, in which * stands for any text."""


class HealthRule(SpecModel):
    in_progress: Expression | None = None
    """CEL, tried first. If true, the object is Progressing."""
    failed: Expression | None = None
    """CEL, tried second. If true, the object is Degraded."""
    current: Expression | None = None
    """CEL, tried last. If true, the object is healthy, and if not, Progressing."""


class ObjectRule(SpecModel):
    """How some of the rendered objects are treated."""

    match: ObjectMatch = ObjectMatch()
    """Selects the objects. A field that is left out matches all."""
    ignore_fields: list[JsonPath] = Field(default=[], max_length=100)
    """Works like `sync.ignoreFields`, for these objects only."""
    patch: dict[str, Any] | None = None
    """A JSON merge patch, applied after the render."""
    health: HealthRule | None = None
    """CEL expressions over `apiVersion`, `kind`, `metadata`, `spec` and `status`. They are never
    tried on a Secret."""


class LocalReference(SpecModel):
    name: Name
    """The object's name."""


class RepositoryAuth(SpecModel):
    secret_ref: LocalReference | None = None
    """A Secret in the Template's namespace: username and password, else .dockerconfigjson."""


class ChartRepository(SpecModel):
    url: str = Field(max_length=2048, pattern=r"^(https?|oci)://\S+$")
    """The repository: http://, https:// or oci://."""
    name: Name
    """The chart's name."""
    version: str = Field(max_length=128, pattern=_EXACT_SEMVER)
    """An exact SemVer version, not a range."""
    auth: RepositoryAuth | None = None
    """Credentials for a private repository."""


class Chart(SpecModel):
    repository: ChartRepository
    """Where the chart comes from."""


class Helm(SpecModel):
    chart: Chart
    """The chart to render."""
    release_name: str | None = Field(default=None, max_length=53)
    """The Helm release's name. Defaults to the instance's."""
    version: Literal["v3", "v4"] = "v3"
    """Render with Helm `v3`, the default, or `v4`."""
    values_template: str | None = None
    """A Go template that gives the chart's values as a mapping."""
    crds: Literal["Update", "Create", "Skip"] = "Update"
    """`Create` adds what is missing of the `crds` folder, and `Skip` nothing. `Update`, the
    default, also upgrades it. Nothing is deleted."""
    hooks: Literal["Skip", "Run"] | None = None
    """`Run`, the default, or `Skip` the hooks of install, upgrade and delete."""
    hook_timeout: Duration = "10m"
    """How long one hook may take. Default: 10m."""

    @property
    def runs_hooks(self) -> bool:
        return self.hooks != "Skip"


class OutputKind(SpecModel):
    model_config = rules(
        (
            "!(self.kind == 'Secret' && self.apiVersion == 'v1')",
            "a Secret can't be an output source",
        )
    )

    api_version: Name
    """The source's apiVersion."""
    kind: Name
    """The source's kind. Never Secret."""
    namespace: str | None = Field(default=None, max_length=1024)
    """The source's namespace: a JSONPath template over the render context."""


class OutputObject(OutputKind):
    name: JsonPath
    """The source's name: a JSONPath template over the render context."""


class OutputField(SpecModel):
    name: Identifier
    """The key in status.outputs. Unique across the Template."""
    json_path: JsonPath
    """What to read, in kubectl's JSONPath."""


class Output(SpecModel):
    """Values lifted from rendered objects into the instance's status."""

    model_config = rules(
        ("has(self.from) != has(self.fromAll)", _ONE_SOURCE),
        ("!has(self.forEach) || (has(self.from) && has(self.keyTemplate))", _FOR_EACH),
    )

    name: Identifier
    """The output's name, used in messages."""
    from_: OutputObject | None = Field(default=None, alias="from")
    """Read one rendered object."""
    from_all: OutputKind | None = None
    """Read every rendered object of a kind."""
    for_each: JsonPath | None = None
    """A JSONPath to an array in the object of `from`. Each item gives one entry."""
    key_template: JsonPath | None = None
    """A JSONPath template that gives each entry's key."""
    fields: list[OutputField] = Field(min_length=1, max_length=50)
    """The values to read."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(count_set(self.from_, self.from_all) == 1, _ONE_SOURCE)
        require(self.for_each is None or count_set(self.from_, self.key_template) == 2, _FOR_EACH)
        return self


class TemplateSpec(SpecModel):
    model_config = rules(
        (
            "[has(self.gotemplate), has(self.helm), has(self.jinja2)].exists_one(set, set)",
            _ONE_ENGINE,
        )
    )

    description: str | None = Field(default=None, min_length=1, max_length=4096)
    """Publishes the Template: this text, its parameters and its outputs' names become public."""
    gotemplate: str | None = None
    """A Go template, with Sprig's functions, that gives YAML."""
    helm: Helm | None = None
    """A Helm chart to render."""
    jinja2: str | None = None
    """A Jinja2 template that gives YAML."""
    parameters: list[Parameter] = Field(
        default=[], max_length=500, json_schema_extra=keyed_by("name")
    )
    """The values that instances may set."""
    target_namespaces: TargetNamespaces | None = None
    """The namespaces that may use the Template. Default: only its own."""
    apply_as: ApplyAs | None = None
    """The ServiceAccount that writes the objects. Default: the operator for a trusted Template,
    otherwise the tenant identity."""
    sync: Sync = Sync()
    """What happens after the first apply."""
    rollout: Rollout | None = None
    """Brings each edit to the instances in stages."""
    object_rules: list[ObjectRule] = Field(default=[], max_length=100)
    """Rules for single objects. All that match apply, in order."""
    outputs: list[Output] = Field(default=[], max_length=50, json_schema_extra=keyed_by("name"))
    """Values to copy into each instance's status."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(count_set(self.gotemplate, self.helm, self.jinja2) == 1, _ONE_ENGINE)
        require_unique([parameter.name for parameter in self.parameters], "parameter")
        require_unique([output.name for output in self.outputs], "output")
        return self

    @property
    def content_mark(self) -> str:
        """Gives a digest that stays the same when only a setting such as the mode changes."""
        # Stored marks leave `hooks: Skip` out, as it was the default.
        left_out = {"helm": {"hooks"}} if self.helm and not self.helm.runs_hooks else None
        spec = self.model_dump(mode="json", exclude_defaults=True, exclude=left_out)
        return content_digest(content_in(spec))[:10]


class TemplateStatus(RolledStatus):
    phase: str | None = None
    """`Valid`, `Invalid` for a broken spec, or `Error` if the chart can't be pulled or rendered."""
    reason: str | None = None
    """The reason of the first failed check, or else of `Valid`."""
    message: str | None = None
    """That check's message."""
    sync_mode: str | None = None
    """The sync mode, for `kubectl get`."""


class Template(Model):
    """A parameterised set of objects that TemplateInstances bind."""

    metadata: ObjectMeta
    spec: TemplateSpec
    """What to render, for whom, and how to keep it."""
    status: TemplateStatus = Field(default_factory=TemplateStatus)
    """Whether the Template is usable. Instances never wait for it."""

    @property
    def subject(self) -> Subject:
        return Subject(self.metadata.namespace, self.metadata.name, self.metadata.uid)
