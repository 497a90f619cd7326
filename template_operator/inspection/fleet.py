"""Picks the instances that a command is about: by name, by label or by Template."""

from dataclasses import dataclass, field

from crds.base import Json
from crds.names import API_VERSION, INSTANCE_KIND
from crds.refs import ObjectRef, template_ref_of
from kube.client import Client, Selection
from kube.errors import Forbidden, Rejected
from template_operator.errors import CommandError
from template_operator.inspection.instances import (
    instance_name,
    is_type,
    namespace_name,
    object_name,
)

_TEMPLATE = "tpl", "template"


@dataclass(frozen=True)
class Picked:
    refs: list[ObjectRef]
    listing: Selection | None = None
    """The list that found them. None if they were named."""
    listed: dict[ObjectRef, Json] = field(default_factory=dict, repr=False)
    """The instances, as that list gave them."""

    @property
    def spans_namespaces(self) -> bool:
        return self.listing is not None and self.listing.namespace is None

    def name_of(self, ref: ObjectRef) -> str:
        return f"{ref.name} in {ref.namespace}" if self.spans_namespaces else ref.name

    def label_of(self, ref: ObjectRef) -> str:
        return f"templateinstance/{self.name_of(ref)}"


@dataclass(frozen=True)
class Choice:
    """Without names, all that the other fields leave."""

    names: tuple[str, ...] = ()
    everywhere: bool = False
    labels: str = ""
    template: tuple[str, str] | None = None
    """Its namespace, which may be empty, and its name."""

    @classmethod
    def of(
        cls,
        arguments: list[str],
        everywhere: bool = False,
        labels: str | None = None,
        template: str | None = None,
    ) -> "Choice":
        wanted = None if template is None else _template_place(template)
        return cls(tuple(map(instance_name, arguments)), everywhere, labels or "", wanted)

    async def pick(self, kube: Client, namespace: str) -> Picked:
        if self.names:
            return Picked([ObjectRef.instance(namespace, name) for name in self.names])
        searched = None if self.everywhere else namespace
        listing = Selection(API_VERSION, INSTANCE_KIND, searched, self.labels)
        try:
            found = await kube.list(listing)
        except Rejected as error:
            if isinstance(error, Forbidden) or not self.labels:
                raise
            raise CommandError(f"can't use the selector {self.labels!r}: {error}") from None
        listed = {ObjectRef.of(raw): raw for raw in self._of_template(found)}
        return Picked(sorted(listed, key=lambda ref: ref.identity), listing, listed)

    def _of_template(self, instances: list[Json]) -> list[Json]:
        if self.template is None:
            return instances
        namespace, name = self.template
        meant = {
            ref
            for ref in map(template_ref_of, instances)
            if ref.name == name and namespace in ("", ref.namespace)
        }
        if len(meant) > 1:
            places = " or ".join(sorted(f"{ref.namespace}/{name}" for ref in meant))
            raise CommandError(f"several Templates are named {name}; pass --template {places}")
        return [raw for raw in instances if template_ref_of(raw) in meant]


def names_a_template(argument: str) -> bool:
    return is_type(argument.rpartition("/")[0], *_TEMPLATE)


def _template_place(argument: str) -> tuple[str, str]:
    namespace = ""
    if "/" in argument and not names_a_template(argument):
        prefix, _, argument = argument.partition("/")
        namespace = namespace_name(prefix)
    return namespace, object_name(argument, "Template", *_TEMPLATE)
