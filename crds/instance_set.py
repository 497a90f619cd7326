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
    """Used when the source is missing or access is denied."""


class Element(SpecModel):
    name: Name | None = None
    """The instance's name. Defaults to the set's."""
    namespace: NamespaceName | None = None
    """The instance's namespace. Defaults to the set's."""
    labels: dict[str, str] = {}
    """For overrides and parametersFromLabels. The instance gets them too."""
    parameters: list[ElementParameter] = Field(default=[], max_length=500)
    """These win over all others."""


class ListGenerator(SpecModel):
    elements: list[Element] = Field(max_length=MOST_MEMBERS)
    """Each is a member."""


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
    """These win over earlier ones of the same name."""


class Removal(SpecModel):
    grace_period: Duration = "10m"
    """How long the instance of a member that has left stays. Default: 10m."""
    limit: Amount = "25%"
    """If more than this and more than three are leaving, or all, none goes until approve-prune.
    A number, or a percentage of the instances. Default: 25%."""


class SetContent(SpecModel):
    """The part of the spec that a rollout makes revisions of."""

    template: InstanceTemplate
    """What each member's instance looks like."""
    parameters_from_labels: dict[str, str] = {}
    """For each parameter, the member's label that gives its value."""
    overrides: list[Override] = Field(default=[], max_length=100)
    """In order. Each that matches applies."""


class TemplateInstanceSetSpec(SetContent):
    generators: list[Generator] = Field(min_length=1, max_length=20)
    """The members are the union of these."""
    removal: Removal = Removal()
    """When the instance of a member that has left is deleted."""
    create_namespaces: bool = False
    """Create the namespace of an element if it is missing. None is ever deleted."""
    deletion_policy: Literal["Orphan", "Delete"] = "Orphan"
    """Whether the instances stay (Orphan, the default) or go when the set is deleted."""
    rollout: Rollout | None = None
    """Makes each new content a revision, which reaches the members in stages."""


class DepartureStatus(Model):
    instance: str
    """As namespace/name."""
    until: Timestamp
    """When its grace period ends."""
    held: str | None = None
    """Why it stays beyond that, until approve-prune."""


class TemplateInstanceSetStatus(RolledStatus):
    members: int = 0
    """The number of members."""
    ready: int = 0
    """Those whose instance is Ready."""
    failed: int = 0
    """Those whose instance has failed, or can't be written."""
    suspended: int = 0
    """Those whose instance is suspended."""
    pinned: int = 0
    """Those whose instance is pinned. They are in the other counts too."""
    leaving: int = 0
    """The instances that are no members any more, and have yet to be deleted."""
    failures: list[InstanceFailure] = []
    """The first 20."""
    departures: list[DepartureStatus] = []
    """The first 20 of those that are leaving. Those that may hold data come first."""
    fleet_before_departures: int | None = None
    """While some are leaving: the number of instances that removal.limit is taken of."""
    held_removals: str | None = None
    """Set while removals wait for approve-prune, to an ID of that very set."""
    workflow_id: str | None = Field(default=None, alias="workflowID")
    """The ID of this set's workflow in Temporal."""


class TemplateInstanceSet(Model):
    """Keeps one TemplateInstance for each selected namespace or listed element."""

    metadata: ObjectMeta
    spec: TemplateInstanceSetSpec
    """The members, and what their instances look like."""
    status: TemplateInstanceSetStatus = Field(default_factory=TemplateInstanceSetStatus)
    """How the fleet is doing. It does not grow with the fleet."""
