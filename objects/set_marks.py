"""Reads and writes the marks by which an instance belongs to a set.

They name the set and not its UID, so they hold through a restore.
"""

from typing import NamedTuple

from crds import names
from crds.base import Json
from crds.refs import Subject
from objects.ownership import annotations_of, labels_of

_ABSENT = "-"


class SetStamp(NamedTuple):
    """Says what the set has last written to the instance."""

    place: str
    """This is the instance's own `namespace/name`, so the stamp is void on a copy."""
    content: str
    """This is the mark of the set's content."""
    revision: int = 0
    turn: str = ""
    """The content is that for this turn in a rollout. A pass copies it to the status."""
    min_soak: int = 0
    """While the revision is on trial, new Pods must stay Ready for this many seconds."""

    @property
    def text(self) -> str:
        return " ".join(str(part or _ABSENT) for part in self)


def set_labels(the_set: Subject) -> dict[str, str]:
    name = names.label_value(the_set.name)
    return {names.SET_NAMESPACE_LABEL: the_set.namespace, names.SET_NAME_LABEL: name}


def set_selector(the_set: Subject) -> str:
    return ",".join(f"{key}={value}" for key, value in set_labels(the_set).items())


def stamp_of(instance: Json) -> SetStamp | None:
    text = annotations_of(instance).get(names.SET_STAMP_ANNOTATION, "")
    parts = ["" if part == _ABSENT else part for part in text.split(" ")]
    place = "{namespace}/{name}".format(**{"namespace": "", "name": ""} | instance["metadata"])
    if len(parts) != len(SetStamp._fields) or parts[0] != place:
        return None
    revision, soak = (int(n) if n.isdecimal() and len(n) < 12 else 0 for n in (parts[2], parts[4]))
    return SetStamp(place, parts[1], revision, parts[3], soak)


def set_of(instance: Json) -> str:
    """Returns the `namespace/name` of the set that owns the instance, or an empty string."""
    place = annotations_of(instance).get(names.SET_REF_ANNOTATION, "")
    if not (place and stamp_of(instance)):
        return ""
    namespace, _, name = place.partition("/")
    labels = set_labels(Subject(namespace, name, ""))
    return place if labels.items() <= labels_of(instance).items() else ""
