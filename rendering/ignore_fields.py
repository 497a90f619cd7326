"""The paths of `sync.ignoreFields`, and how an apply leaves those fields as they are."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import Enum
from functools import lru_cache
from typing import Any

from crds import names
from crds.base import Json


class Wildcard(Enum):
    ANY = "[*]"


ANY = Wildcard.ANY
Step = str | int | Wildcard

_SEGMENT = re.compile(r"((?:[^.\[\]\\]|\\.)+)((?:\[(?:\*|[0-9]{1,9})\])*)(\.(?!\Z)|\Z)")
_ABSENT: Any = object()
_PROTECTED = (
    ("apiVersion",),
    ("kind",),
    ("metadata", "name"),
    ("metadata", "namespace"),
    ("metadata", "annotations", names.INSTANCE_REF_ANNOTATION),
    ("metadata", "annotations", names.DELETION_POLICY_ANNOTATION),
    ("metadata", "annotations", names.APPLY_POLICY_ANNOTATION),
    ("metadata", "annotations", names.GENERATED_ANNOTATION),
    ("metadata", "annotations", names.HELM_RESOURCE_POLICY_ANNOTATION),
    *(("metadata", "labels", label) for label in names.OWNERSHIP_LABELS),
)
# The API server maintains these fields. An apply must not carry them.
SERVER_SET_METADATA = ("uid", "resourceVersion", "creationTimestamp", "managedFields", "generation")


@lru_cache(maxsize=1024)
def parse_path(text: str) -> tuple[Step, ...]:
    r"""`spec.ports[*].name` or `metadata.labels.example\.com/team` as its steps."""
    if text.startswith(("{", "$.")):
        raise ValueError(f"{text!r} is a JSONPath; write a dotted path such as spec.replicas")
    steps: list[Step] = []
    position = 1 if text.startswith(".") else 0
    while position < len(text) or not steps:
        segment = _SEGMENT.match(text, position)
        if segment is None:
            raise ValueError(
                f"{text!r} is malformed from character {position + 1}: expected a key, then any "
                r"of [*] and [0], then a dot and the next key (\. is a dot within a key)"
            )
        steps.append(re.sub(r"\\(.)", r"\1", segment[1]))
        indexes = re.findall(r"\*|[0-9]+", segment[2])
        steps.extend(ANY if index == "*" else int(index) for index in indexes)
        position = segment.end()
    return tuple(steps)


def check_paths(paths: Iterable[str], under: str = "sync") -> None:
    """Raises ValueError for the first path that is malformed."""
    for path in paths:
        try:
            parse_path(path)
        except ValueError as error:
            raise ValueError(f"{under}.ignoreFields: {error}") from None


def paths_in_secrets(paths: Sequence[str]) -> list[str]:
    """A Secret's stringData is stored as data."""
    return [re.sub(r"^\.?stringData(?=$|[.\[])", "data", path) for path in paths]


def keep_live_values(
    desired: Json, live: Json, paths: Sequence[str], once_set: Collection[str] = ()
) -> Json:
    """A copy of `desired` in which each ignored field that it sets is as in `live`.

    Where `live` lacks a list item altogether, the item is new, and is created whole. The
    paths in `once_set` are copied even if `desired` has dropped them, as omission would reset them.
    """
    result: Json = _copied(desired)
    for path in paths:
        _keep(result, live, parse_path(path), path in once_set)
    if paths:
        _restore_protected(result, desired)
    return result


def _keep(desired: Any, live: Any, steps: tuple[Step, ...], even_if_dropped: bool) -> None:
    step, rest = steps[0], steps[1:]
    if even_if_dropped and isinstance(desired, dict) and _has_keys(live, steps):
        desired.setdefault(step, {})
    if isinstance(step, str):
        places = _key(desired, live, step)
    elif isinstance(desired, list):
        if step is ANY and not rest and isinstance(live, list):
            desired[:] = _copied(live)
            return
        places = _items(desired, live if isinstance(live, list) else [], step)
    else:
        places = _keys(desired, live) if step is ANY else []
    for place, live_value in places:
        if rest:
            _keep(desired[place], live_value, rest, even_if_dropped)
        elif live_value is _ABSENT:
            del desired[place]
        else:
            desired[place] = _copied(live_value)


def _copied(value: Any) -> Any:
    """A deep copy without recursion, as a live object may be nested to any depth."""
    root = [value]
    waiting: list[Any] = [root]
    while waiting:
        parent = waiting.pop()
        for place, child in parent.items() if isinstance(parent, dict) else enumerate(parent):
            if isinstance(child, dict | list):
                parent[place] = child.copy()
                waiting.append(parent[place])
    return root[0]


def _has_keys(live: Any, steps: tuple[Step, ...]) -> bool:
    for step in steps:
        if not isinstance(live, dict) or step not in live:
            return False
        live = live[step]
    return True


def _key(desired: Any, live: Any, key: str) -> list[tuple[Any, Any]]:
    if not isinstance(desired, dict) or key not in desired:
        return []
    return [(key, live.get(key, _ABSENT) if isinstance(live, dict) else _ABSENT)]


def _keys(desired: Any, live: Any) -> list[tuple[Any, Any]]:
    keys = desired if isinstance(desired, dict) else ()
    return [place for key in keys for place in _key(desired, live, key)]


def _items(desired: list[Any], live: list[Any], step: int | Wildcard) -> list[tuple[Any, Any]]:
    if isinstance(step, int):
        return [(step, live[step])] if step < min(len(desired), len(live)) else []
    return list(_paired(desired, live))


def _paired(desired: list[Any], live: list[Any]) -> Iterator[tuple[int, Any]]:
    """The index of each desired item with its live counterpart.

    Items pair up by name where they have one, since a webhook may have inserted a sidecar before
    them. Repeated names pair up in order.
    """
    by_name: dict[str | None, list[Any]] = {}
    for item in reversed(live):
        by_name.setdefault(_name_of(item), []).append(item)
    for index, item in enumerate(desired):
        name = _name_of(item)
        if name is None and index < len(live):
            yield index, live[index]
        elif name is not None and by_name.get(name):
            yield index, by_name[name].pop()


def _name_of(item: Any) -> str | None:
    name = item.get("name") if isinstance(item, dict) else None
    return name if isinstance(name, str) else None


def _restore_protected(result: Json, desired: Json) -> None:
    for *parents, key in _PROTECTED:
        source, target = desired, result
        for parent in parents:
            source = source.get(parent) or {}
        if key in source:
            for parent in parents:
                target = target.setdefault(parent, {})
            target[key] = source[key]
    for key in SERVER_SET_METADATA:
        if key not in desired.get("metadata", {}):
            result.get("metadata", {}).pop(key, None)
