"""Deleting a Namespace or a CRD deletes all that it holds, so we look inside first."""

from collections.abc import Collection
from enum import Enum, auto

from activities.inputs.owners import find_owner
from activities.runtime.concurrency import each
from activities.status.record import InstanceRecord
from crds.base import Json
from crds.names import INSTANCE_REF_ANNOTATION, RELEASED_BY_ANNOTATION, split_tracked_gvk
from crds.refs import CRD, INSTANCE, NAMESPACE, Identity, ObjectRef
from kube.client import Selection
from kube.errors import Forbidden
from objects.ordering import defined_kind
from objects.ownership import (
    annotations_of,
    asks_to_be_kept,
    is_terminating,
    owner_uid,
    unreadable_policy,
)

CONTAINERS = (NAMESPACE, CRD)


class Contents(Enum):
    DISPOSABLE = auto()
    PRECIOUS = auto()
    """Something in it must stay: the container is released."""
    LEAVING = auto()
    """Something in it has yet to be disposed of, and may still be released."""
    UNSEEN = auto()
    """We may not list some kind, so something that must stay may be there."""


async def contents_of(
    record: InstanceRecord,
    container: Json,
    doomed: Collection[Identity],
    stuck: Collection[Identity] = (),
    incoming: Collection[ObjectRef] = (),
) -> Contents:
    """Raises KubeError if the contents can't be listed.

    `doomed` is all that this cleanup removes, and `stuck` what it has failed to remove so far.
    `incoming` are objects that will exist by the time of the delete.
    """
    ref = ObjectRef.of(container)
    if any(would_hold(container, content) for content in incoming):
        return Contents.PRECIOUS
    # Until a child instance is gone, its own objects look wanted.
    if any((each.group, each.kind) == INSTANCE for each in stuck):
        return Contents.LEAVING
    if not record.deleting and ref == ObjectRef(
        "v1", "Namespace", "", record.template_ref.namespace
    ):
        return Contents.PRECIOUS
    owners: dict[str, Json | None] = {}
    verdict = Contents.DISPOSABLE
    contents, is_complete = await _list_contents(record, container)
    for obj in contents:
        held = ObjectRef.of(obj)
        if is_terminating(obj):
            continue
        uid = owner_uid(obj)
        if _must_stay(record, obj, doomed) and (uid or not _inherits_annotations(obj)):
            return Contents.PRECIOUS
        if held.identity in doomed:
            verdict = Contents.LEAVING if held.identity in stuck else verdict
            continue
        if uid and uid not in owners:
            owners[uid] = await find_owner(record.kube, obj)
        owner = owners.get(uid or "")
        if owner and is_terminating(owner):
            verdict = verdict if uid == record.subject.uid else Contents.LEAVING
        elif owner or held.group_kind == INSTANCE:
            return Contents.PRECIOUS
    return Contents.UNSEEN if verdict == Contents.DISPOSABLE and not is_complete else verdict


def would_hold(container: Json, content: ObjectRef) -> bool:
    """False unless the first is a Namespace or a CRD."""
    ref = ObjectRef.of(container)
    if ref.group_kind == CRD:
        return content.group_kind == defined_kind(container)
    return ref.group_kind == NAMESPACE and content.namespace == ref.name


def _must_stay(record: InstanceRecord, obj: Json, doomed: Collection[Identity]) -> bool:
    """Whether it is to be kept, may be meant to be, or was left in place by this very instance.

    A slip in the policy of a doomed object blocks its own delete instead, and the container waits.
    """
    released_by = annotations_of(obj).get(RELEASED_BY_ANNOTATION)
    is_released = released_by == str(record.subject) and not owner_uid(obj)
    may_be_kept = ObjectRef.of(obj).identity not in doomed and bool(unreadable_policy(obj))
    return asks_to_be_kept(obj) or is_released or may_be_kept


def _inherits_annotations(obj: Json) -> bool:
    """Whether a controller copied them from its parent, as it does for a ReplicaSet."""
    return "ownerReferences" in obj["metadata"] and INSTANCE_REF_ANNOTATION in annotations_of(obj)


async def _list_contents(record: InstanceRecord, container: Json) -> tuple[list[Json], bool]:
    """The objects, and whether we were allowed to list every kind."""
    kube = record.kube
    if ObjectRef.of(container).group_kind == CRD:
        group, kind = defined_kind(container)
        api_version = f"{group}/{container['spec']['versions'][0]['name']}"
        return await kube.find_all(Selection(api_version, kind, metadata_only=True)), True

    tracked = {split_tracked_gvk(gvk)[1] for gvk in record.status.tracked_gvks or []}

    async def list_kind(selection: Selection) -> list[Json] | None:
        try:
            return await kube.find_all(selection)
        except Forbidden:
            if selection.kind in tracked:
                raise
            return None

    namespace = container["metadata"]["name"]
    selections = [
        Selection(resource.api_version, resource.kind, namespace, metadata_only=True)
        for resource in await kube.discovery.listable()
        if resource.namespaced and resource.kind != "Event"
    ]
    lists = await each(selections, list_kind)
    return [obj for found in lists for obj in found or []], None not in lists
