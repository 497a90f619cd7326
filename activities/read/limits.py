"""Refuses a render that is too large or nested too deeply, before any object is created."""

import orjson

from activities.runtime.failure import Failure
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.store.owners import lineage
from crds.base import Json
from crds.conditions import Reason
from crds.instance import ResolvedParameter
from crds.names import MAX_NESTING
from crds.refs import INSTANCE, ObjectRef

_STORED_OBJECT_LIMIT = 1536 * 1024  # etcd's default
_ENTRY_OVERHEAD = 150  # Keys, UID and generation.
_OUTPUTS_RESERVE = 300 * 1024
_STATUS_RESERVE = 64 * 1024


async def require_room_for_children(
    tools: Toolbox, instance: Instance, objects: list[Json]
) -> None:
    """Stops a Template that renders instances of itself without end."""
    child = next((ref for ref in map(ObjectRef.of, objects) if ref.group_kind == INSTANCE), None)
    if child and len(line := await lineage(tools.kube, instance.raw)) == MAX_NESTING:
        raise Failure(
            Reason.TEMPLATE_EXECUTION_FAILED,
            f"{child} would be nested more than {MAX_NESTING} levels deep, below {line[-1]};"
            " a Template that renders an instance of itself needs a condition that ends it",
        )


def require_room_in_status(
    instance: Instance,
    objects: list[Json],
    parameters: list[ResolvedParameter],
    *,
    has_outputs: bool,
) -> None:
    """Refuses a render whose status etcd could not store."""
    refs = {*(entry.ref for entry in instance.inventory.entries), *map(ObjectRef.of, objects)}
    size = (
        len(orjson.dumps(instance.raw | {"status": [each.to_json() for each in parameters]}))
        + sum(len(f"{ref.api_version}{ref}") + _ENTRY_OVERHEAD for ref in refs)
        + _STATUS_RESERVE
        + (_OUTPUTS_RESERVE if has_outputs else 0)
    )
    if size > _STORED_OBJECT_LIMIT:
        raise Failure(
            Reason.APPLY_FAILED,
            f"with {len(refs)} objects and its exposed parameters the status would need"
            f" {size // 1024} KiB, and etcd stores {_STORED_OBJECT_LIMIT // 1024};"
            " split the Template, or expose fewer values",
        )
