"""Finds the instance that owns an object, and so an instance's parents."""

from activities.runtime.failure import failing_as
from crds.base import Json
from crds.conditions import Reason
from crds.names import MAX_NESTING
from crds.refs import ObjectRef
from kube.client import Client
from objects.ownership import owner_uid, possible_owners


async def find_owner(kube: Client, live: Json) -> Json | None:
    """Returns the instance that owns the object, if it still exists."""
    uid = owner_uid(live)
    for ref in possible_owners(live) if uid else ():
        instance = await kube.find(ref)
        if instance and instance["metadata"]["uid"] == uid:
            return instance
    return None


async def lineage(kube: Client, instance: Json) -> list[ObjectRef]:
    """Returns the instance, its parent, and so on."""
    line: list[ObjectRef] = []
    current: Json | None = instance
    while current and ObjectRef.of(current) not in line and len(line) < MAX_NESTING:
        line.append(ObjectRef.of(current))
        with failing_as(Reason.APPLY_FAILED, "can't read the instance's parents"):
            current = await find_owner(kube, current)
    return line
