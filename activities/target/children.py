"""Reads what child instances own, since deleting a child deletes all of that."""

from contextlib import suppress

from activities.target.search import search_by_label
from activities.target.target import Target
from crds.base import Json
from crds.refs import INSTANCE, Identity, ObjectRef
from kube.errors import Forbidden


async def objects_below(target: Target, live: Json) -> dict[Identity, list[Json]]:
    """Returns the objects of a child and of its descendants, by instance. Other kinds have none.

    An instance is left out if we may not read all of its objects. Any other KubeError is raised.
    """
    found: dict[Identity, list[Json]] = {}
    waiting = [live]
    while waiting:
        ref = ObjectRef.of(instance := waiting.pop())
        if ref.group_kind == INSTANCE and ref.identity not in found:
            with suppress(Forbidden):
                found[ref.identity] = await _objects_of(await target.of_child(instance))
                waiting += found[ref.identity]
    return found


async def _objects_of(child: Target) -> list[Json]:
    inventory = child.owner.inventory
    if not child.owner.protected:  # Without the finalizer, its deletion takes nothing along.
        return []
    if inventory.entries and inventory.is_settled:
        return await child.read_all(inventory.entries)
    search = await search_by_label(child)
    if search.errors:
        raise search.errors[min(search.errors)]
    return await child.read_all(inventory.together_with(search.entries))
