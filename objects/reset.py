"""Repairs an edit that server-side apply alone can't undo.

Whoever changes a list item's key, such as a Service's port, owns a new item. Our apply then adds
the rendered one beside it, and the two together may be invalid. A merge patch replaces whole lists.
An apply also turns a map that loses its last key into null, which a custom resource may not hold.
Of a probe that is dropped from an adopted object, it leaves the defaults that another tool owns.
"""

import copy
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from crds.base import Json
from crds.raw import at
from objects.estimate import estimate_apply
from objects.fields import content_of, patch_between
from objects.ownership import FieldPath, owned_fields

_STEP = re.compile(r"([^.\[\]]+)|\[(\d+)\]")
_IDENTITY = ("apiVersion", "kind", "metadata")


def reset_patch(body: Json, live: Json, invalid_fields: Sequence[str]) -> Json | None:
    """Returns a merge patch that clears the fields away, unless one may be the Template's fault."""
    if not invalid_fields:
        return None
    patch, ours = copy.deepcopy(body), owned_fields(live, ())
    if _empty_the_maps(patch, live, ours, ()):
        return patch
    estimate = copy.deepcopy(content_of(estimate_apply(live, body)))
    if all(_clear_remains(field, live, body, estimate) for field in invalid_fields):
        return patch_between(content_of(live), estimate) | {key: body[key] for key in _IDENTITY}
    for field in invalid_fields:
        keys = field.partition("[")[0].split(".")
        *parents, last = keys
        wanted, present = at(patch, *parents), at(live, *parents)
        if not isinstance(wanted, dict) or not isinstance(present, dict):
            return None
        if "[" in field and isinstance(wanted.get(last), list):
            continue
        managed = tuple(f"f:{key}" for key in keys)
        is_ours = any(path[: len(managed)] == managed for path in ours)
        if is_ours or wanted.get(last) is not None or last not in present:
            return None
        wanted[last] = None
    return patch


def _clear_remains(field: str, live: Any, body: Any, estimate: Any) -> bool:
    """If the field is in a map that the render has dropped, takes the map out of the estimate."""
    with suppress(LookupError, TypeError):
        for key, index in _STEP.findall(field):
            if index:
                live = live[int(index)]
                body = {item["name"]: item for item in body}[live["name"]]
                estimate = {item["name"]: item for item in estimate}[live["name"]]
            elif key in body:
                live, body, estimate = live[key], body[key], estimate[key]
            else:
                return isinstance(live[key], dict) and estimate.pop(key, None) != live[key]
    return False


def _empty_the_maps(patch: Json, live: Json, ours: frozenset[FieldPath], path: FieldPath) -> bool:
    """Has the patch remove our keys from each map that it leaves empty, and tells if it did."""
    found = False
    for key, wanted in patch.items():
        present, below = live.get(key), (*path, f"f:{key}")
        if not isinstance(wanted, dict) or not isinstance(present, dict):
            continue
        if wanted:
            found |= _empty_the_maps(wanted, present, ours, below)
        else:
            managed = {
                field[len(below)]
                for field in ours
                if field[: len(below)] == below and field != below
            }
            wanted.update({name: None for name in present if f"f:{name}" in managed})
            found |= bool(wanted)
    return found
