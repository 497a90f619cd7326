"""Picks the instances that a command is about: by name, by label, by Template or by set."""

from collections.abc import Callable
from dataclasses import dataclass, field

from crds.base import Json
from crds.names import API_VERSION, INSTANCE_KIND
from crds.refs import ObjectRef, template_ref_of
from kube.client import Client, Selection
from kube.errors import Forbidden, Rejected
from objects.set_marks import set_of
from template_operator.errors import CommandError
from template_operator.inspection.names import INSTANCE, SET, TEMPLATE

Place = tuple[str, str]
"""This is a namespace, which may be empty, and a name."""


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
    template: Place | None = None
    the_set: Place | None = None

    @classmethod
    def of(
        cls,
        arguments: list[str],
        everywhere: bool = False,
        labels: str | None = None,
        template: str | None = None,
        the_set: str | None = None,
    ) -> "Choice":
        return cls(
            tuple(map(INSTANCE.name_in, arguments)),
            everywhere,
            labels or "",
            None if template is None else TEMPLATE.place_in(template),
            None if the_set is None else SET.place_in(the_set),
        )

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
        found = _owned_by(found, self.template, _template_of, TEMPLATE.noun)
        found = _owned_by(found, self.the_set, set_of, SET.noun)
        listed = {ObjectRef.of(raw): raw for raw in found}
        return Picked(sorted(listed, key=lambda ref: ref.identity), listing, listed)


def _template_of(instance: Json) -> str:
    ref = template_ref_of(instance)
    return f"{ref.namespace}/{ref.name}"


def _owned_by(
    instances: list[Json], wanted: Place | None, owner_of: Callable[[Json], str], noun: str
) -> list[Json]:
    if wanted is None:
        return instances
    namespace, name = wanted
    owners = (place.partition("/") for place in map(owner_of, instances))
    meant = {"".join(each) for each in owners if each[2] == name and namespace in ("", each[0])}
    if len(meant) > 1:
        places = " or ".join(sorted(meant))
        raise CommandError(f"several {noun}s are named {name}; pass --{noun.lower()} {places}")
    return [raw for raw in instances if owner_of(raw) in meant]
