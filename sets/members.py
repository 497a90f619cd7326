"""Works out the members of a set, one namespace at a time, so that one join costs little."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from crds.base import Json
from crds.conditions import Reason
from crds.instance_set import Element, TemplateInstanceSet
from objects.ownership import is_terminating, labels_of
from rendering.selectors import matches


class Namespace(NamedTuple):
    name: str
    labels: Mapping[str, str]
    is_terminating: bool = False

    @classmethod
    def of(cls, obj: Json) -> Self:
        return cls(obj["metadata"]["name"], labels_of(obj), is_terminating(obj))


class MemberError(Exception):
    """This member's instance can't be written. The others go on."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class SetMember:
    namespace: str
    name: str
    labels: Mapping[str, str]
    element: Element | None = None
    error: MemberError | None = field(default=None, compare=False)

    @property
    def place(self) -> str:
        return f"{self.namespace}/{self.name}"


class Generators:
    def __init__(self, the_set: TemplateInstanceSet, *, is_trusted: bool) -> None:
        self._home, self._name = the_set.metadata.namespace, the_set.metadata.name
        self._is_trusted = is_trusted
        generators = the_set.spec.generators
        self._selectors = [each.namespaces.selector for each in generators if each.namespaces]
        self._elements: dict[str, list[Element]] = defaultdict(list)
        for element in (e for each in generators if each.list_ for e in each.list_.elements):
            self._elements[element.namespace or self._home].append(element)

    def reaches(self, namespace: str) -> bool:
        return self._is_trusted or namespace == self._home

    def all_members(self, namespaces: Mapping[str, Namespace]) -> Iterator[SetMember]:
        for name in dict.fromkeys([*(namespaces if self._selectors else ()), *self._elements]):
            yield from self.members_in(name, namespaces.get(name)).values()

    def members_in(self, name: str, live: Namespace | None) -> dict[str, SetMember]:
        """Returns the members by their place. `live` is None if the namespace does not exist.

        An element of the set's name takes the place of its namespace, and adds to its labels.
        """
        if live and live.is_terminating:
            return {}
        found: dict[str, SetMember] = {}
        if live and self.reaches(name) and any(matches(s, live.labels) for s in self._selectors):
            found[f"{name}/{self._name}"] = SetMember(name, self._name, live.labels)
        for element in self._elements.get(name, ()):
            member = SetMember(name, element.name or self._name, element.labels, element)
            if earlier := found.get(member.place):
                member = replace(member, labels={**earlier.labels, **element.labels})
            found[member.place] = replace(member, error=self._error_of(member, earlier))
        return found

    def _error_of(self, member: SetMember, earlier: SetMember | None) -> MemberError | None:
        if not self.reaches(member.namespace):
            return MemberError(
                Reason.SCOPE_NOT_PERMITTED,
                "a set outside the trusted namespaces reaches only its own;"
                " move the set, or extend --trusted-namespaces",
            )
        if earlier and earlier.element:
            return MemberError(Reason.INVALID_MEMBER, "two elements have this name; remove one")
        return None
