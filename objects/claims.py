"""The claims that a StatefulSet makes. They bear none of our marks, so only their names tell."""

from collections.abc import Iterable

from crds.base import Json
from crds.raw import at
from crds.refs import STATEFUL_SET, ObjectRef

_MOST_REMEMBERED = 100


def claim_prefixes(obj: Json) -> list[str]:
    """`shop/data-db` stands for `data-db-0`, `data-db-1` and so on in `shop`."""
    ref = ObjectRef.of(obj)
    templates = at(obj, "spec", "volumeClaimTemplates") if ref.group_kind == STATEFUL_SET else None
    return [
        f"{ref.namespace}/{at(each, 'metadata', 'name')}-{ref.name}" for each in templates or []
    ]


def prefix_of(claim: Json) -> str | None:
    """None if no StatefulSet would give a claim that name."""
    ref = ObjectRef.of(claim)
    stem, _, ordinal = ref.name.rpartition("-")
    return f"{ref.namespace}/{stem}" if stem and ordinal.isdecimal() else None


def remembered_prefixes(known: list[str] | None, objects: Iterable[Json]) -> list[str] | None:
    """For `status.claimPrefixes`. The oldest make room."""
    current = (prefix for obj in objects for prefix in claim_prefixes(obj))
    return list(dict.fromkeys([*current, *(known or [])]))[:_MOST_REMEMBERED] or None
