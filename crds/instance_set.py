"""The TemplateInstanceSet kind."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from crds.base import (
    Amount,
    Duration,
    LabelSelector,
    Model,
    Name,
    NamespaceName,
    ObjectMeta,
    SpecModel,
    Timestamp,
    count_set,
    keyed_by,
    require,
    rules,
)
from crds.instance import ParameterOverride, TemplateInstanceSpec
from crds.rollout import InstanceFailure, RolledStatus, Rollout

MOST_MEMBERS = 10_000

_ONE_GENERATOR = "set exactly one of namespaces and list"


class NamespacesGenerator(SpecModel):
    selector: LabelSelector
    """Each namespace that matches is a member. An empty selector matches all."""


class ElementParameter(SpecModel):
    """As an instance's parameter. A mistake in it fails only this member."""

    name: Name
    """The parameter's name."""
    value: Any = None
    """The value: any JSON but null."""
    value_from: Any = None
    """Read the value from the cluster."""
    default_value: Any = None
    """Stands in when the source is missing or access is denied."""


class Element(SpecModel):
    name: Name | None = None
    """The instance's name. Defaults to the set's."""
    namespace: NamespaceName | None = None
    """The instance's namespace. Defaults to the set's."""
    labels: dict[str, str] = {}
    """The labels that `overrides` and `parametersFromLabels` see. The instance gets them too."""
    parameters: list[ElementParameter] = Field(default=[], max_length=500)
    """This member's parameters, which win over all others."""


class ListGenerator(SpecModel):
    elements: list[Element] = Field(max_length=MOST_MEMBERS)
    """Each element is a member."""


class Generator(SpecModel):
    """A source of members."""

    model_config = rules(("has(self.namespaces) != has(self.list)", _ONE_GENERATOR))

    namespaces: NamespacesGenerator | None = None
    """Members by the labels of namespaces."""
    list_: ListGenerator | None = Field(default=None, alias="list")
    """Members by name."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(count_set(self.namespaces, self.list_) == 1, _ONE_GENERATOR)
        return self


class InstanceMetadata(SpecModel):
    labels: dict[str, str] = {}
    """The labels of each instance."""
    annotations: dict[str, str] = {}
    """The annotations of each instance."""


class InstanceTemplate(SpecModel):
    metadata: InstanceMetadata = InstanceMetadata()
    """Labels and annotations."""
    spec: TemplateInstanceSpec
    """An instance's spec. The namespace of templateRef defaults to the set's."""


class Override(SpecModel):
    """Parameters for some of the members."""

    selector: LabelSelector
    """Takes members by their labels."""
    parameters: list[ParameterOverride] = Field(max_length=50, json_schema_extra=keyed_by("name"))
    """The parameters to set. They win over earlier ones of the same name."""


class Removal(SpecModel):
    grace_period: Duration = "10m"
    """How long an instance stays after its member has left. Default: 10m."""
    limit: Amount = "25%"
    """Approval is needed if all leave, or more than three and more than this. Default: 25%."""


class SetContent(SpecModel):
    """The part of the spec that a rollout makes revisions of."""

    template: InstanceTemplate
    """What each member's instance looks like."""
    parameters_from_labels: dict[str, str] = {}
    """For each parameter, the member's label that gives its value."""
    overrides: list[Override] = Field(default=[], max_length=100)
    """Parameters for some members. All that match apply, in order."""


class TemplateInstanceSetSpec(SetContent):
    generators: list[Generator] = Field(min_length=1, max_length=20)
    """The sources of members, which are added together."""
    removal: Removal = Removal()
    """When the instance of a member that has left is deleted."""
    create_namespaces: bool = False
    """Create missing namespaces of elements. None is ever deleted. Default: false."""
    deletion_policy: Literal["Orphan", "Delete"] = "Orphan"
    """Deleting the set keeps its instances under `Orphan`, the default, or removes them under
    `Delete`."""
    rollout: Rollout | None = None
    """Brings each edit to the members in stages."""


class DepartureStatus(Model):
    instance: str
    """The instance, as namespace/name."""
    until: Timestamp
    """When its grace period ends."""
    held: str | None = None
    """Why it stays beyond that, until approve-prune."""


class TemplateInstanceSetStatus(RolledStatus):
    members: int = 0
    """The number of members."""
    ready: int = 0
    """Members that are Ready."""
    failed: int = 0
    """Members that have failed or can't be written."""
    suspended: int = 0
    """Members that are suspended."""
    pinned: int = 0
    """Pinned members, which are in the other counts too."""
    leaving: int = 0
    """Former members that have yet to be deleted."""
    failures: list[InstanceFailure] = []
    """The first 20 failed members."""
    departures: list[DepartureStatus] = []
    """The first 20 that are leaving, beginning with those that may hold data."""
    fleet_before_departures: int | None = None
    """Internal. The number of instances before some began to leave. `removal.limit` is a percentage
    of this."""
    held_removals: str | None = None
    """Identifies the removals that wait for `approve-prune`."""
    workflow_id: str | None = Field(default=None, alias="workflowID")
    """Its workflow in Temporal."""


class TemplateInstanceSet(Model):
    """Keeps one TemplateInstance for each selected namespace or listed element."""

    metadata: ObjectMeta
    spec: TemplateInstanceSetSpec
    """The members, and what their instances look like."""
    status: TemplateInstanceSetStatus = Field(default_factory=TemplateInstanceSetStatus)
    """How the fleet is doing. It does not grow with the fleet."""
