"""Reads what child instances own, since deleting a child deletes all of that."""

from contextlib import suppress

from activities.runtime.concurrency import each
from activities.status.inventory import Inventory
from activities.status.record import InstanceRecord
from activities.sync.search import search_by_label
from crds.base import Json
from crds.refs import INSTANCE, Identity, ObjectRef, subject_of
from kube.client import Client
from kube.errors import Forbidden
from objects.ownership import is_ours


async def objects_below(kube: Client, live: Json) -> dict[Identity, list[Json]]:
    """The objects of an instance and of its descendants, by instance. Empty for any other kind.

    An instance is left out if we may not read all of its objects. Raises any other KubeError.
    """
    found: dict[Identity, list[Json]] = {}
    waiting = [live]
    while waiting:
        ref = ObjectRef.of(instance := waiting.pop())
        if ref.group_kind == INSTANCE and ref.identity not in found:
            with suppress(Forbidden):
                found[ref.identity] = await _objects_of(kube, instance)
                waiting += found[ref.identity]
    return found


async def _objects_of(kube: Client, instance: Json) -> list[Json]:
    record = InstanceRecord(kube, subject_of(instance), instance)
    if not record.protected:  # Without the finalizer, its deletion takes nothing along.
        return []
    status = record.status
    inventory = Inventory(status)
    if not (inventory.entries and inventory.is_settled):
        search = await search_by_label(kube, record.subject, status)
        if search.errors:
            raise search.errors[min(search.errors)]
        inventory.include(search.entries)
    lives = await each(list(map(ObjectRef.of_entry, inventory.entries)), kube.find)
    return [
        live
        for live, entry in zip(lives, inventory.entries, strict=True)
        if live and is_ours(live, record.subject, entry.uid)
    ]
