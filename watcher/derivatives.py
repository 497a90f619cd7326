"""Watches the admission policies and listings that a Template's or a set's workflow keeps.

Signalling the owner's workflow brings back one that was edited or deleted. If the owner is gone,
the workflow clears away what it has left.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

from crds import names
from crds.base import Json
from crds.refs import Subject
from kube.client import Selection
from objects.ownership import annotations_of
from objects.policies import MANAGED_BY, POLICY_API_VERSION, POLICY_KINDS
from watcher.directory import Directory
from watcher.queue import Lane
from workflows.signals import Cause

_OWNER_MARKS = {
    names.ENFORCES_ANNOTATION: names.TEMPLATE_KIND,
    names.LISTS_ANNOTATION: names.TEMPLATE_KIND,
    names.LOCKS_ANNOTATION: names.SET_KIND,
}


class KnownDerivative(NamedTuple):
    owner_kind: str = ""
    owner: Subject | None = None
    generation: int = 0

    @classmethod
    def of(cls, obj: Json) -> Self:
        for mark, kind in _OWNER_MARKS.items():
            if len(place := annotations_of(obj).get(mark, "").split("/")) == 3:
                return cls(kind, Subject(*place), obj["metadata"].get("generation", 0))
        return cls()


def derivative_selections() -> Iterator[Selection]:
    for kind in POLICY_KINDS:
        yield Selection(POLICY_API_VERSION, kind, labels="=".join(MANAGED_BY), metadata_only=True)
    yield Selection(names.API_VERSION, names.LISTING_KIND, metadata_only=True)


def derivative_changed(
    directory: Directory, old: KnownDerivative | None, new: KnownDerivative | None
) -> None:
    if (known := new or old) is None or known.owner is None:
        return
    owner = directory.rolled(known.owner.uid)
    if not ((old and owner and not owner.deleting) or (new and not owner)):
        return
    reason = "its policy or listing changed"
    if known.owner_kind == names.SET_KIND:
        # A set that is not known may be about to be listed. Its own signal then joins this one.
        lane = Lane.URGENT if owner else Lane.BULK
        directory.signal_set(known.owner, Cause.CHANGE, reason, lane=lane)
    else:
        directory.signal_template(known.owner, reason, paced=True)
