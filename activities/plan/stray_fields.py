"""Leaves out the fields that a kind does not have, as the API server does for Helm 3.

A server-side apply always refuses them, and names only the first. A create names them all.
"""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from activities.plan.decisions import Wanted
from activities.plan.nulls import schema_of
from crds.raw import at
from kube.client import Client
from kube.errors import AlreadyExists, Rejected, UnknownFields
from rendering.masking.plain import some_of

_NAMED = 5


async def without_stray_fields(kube: Client, wanted: Wanted) -> Wanted | None:
    """Returns None if no such field is found. Raises KubeError in an outage."""
    try:
        await kube.create(wanted.manifest, dry_run=True)
    except UnknownFields as error:
        manifest = copy.deepcopy(wanted.manifest)
        schema = await schema_of(kube, wanted.ref.api_version, wanted.ref.kind)
        if dropped := [path for path in error.fields if _drop(manifest, f".{path}", schema)]:
            return replace(wanted, manifest=manifest, stray_fields=[*wanted.stray_fields, *dropped])
    except (AlreadyExists, Rejected):
        return None
    return None


def stray_fields_message(objects: Iterable[Wanted]) -> str:
    """Returns an empty string if none has such fields. The text has yet to be masked."""
    found = [f"{w.ref} ({some_of(w.stray_fields, _NAMED)})" for w in objects if w.stray_fields]
    said = "Their kinds lack these fields, so they are left out as under Helm 3: {}."
    return said.format(some_of(found, _NAMED)) if found else ""


def _drop(value: Any, path: str, schema: Any) -> bool:
    """Keeps a field that the CRD has, since the API server follows a change of that by a moment.

    The API server does not escape the dots in a key, so each key that fits is tried.
    """
    if isinstance(value, list):
        index, _, rest = path.removeprefix("[").partition("]")
        is_there = index.isdecimal() and int(index) < len(value)
        return is_there and _drop(value[int(index)], rest, at(schema, "items"))
    if not (isinstance(value, dict) and path.startswith(".")):
        return False
    if path[1:] in value and not _schema_at(schema, path[1:]):
        del value[path[1:]]
        return True
    fitting = (key for key in value if path.startswith((f".{key}.", f".{key}[")))
    return any(_drop(value[k], path[1 + len(k) :], _schema_at(schema, k)) for k in fitting)


def _schema_at(schema: Any, key: str) -> Any:
    return at(schema, "properties", key) or at(schema, "additionalProperties")
