"""Decides what happens to an owned object that is no longer wanted, for every step and `diff`."""

from collections.abc import Collection
from enum import Enum, auto

from activities.runtime.concurrency import each
from activities.store.owners import find_owner
from activities.target.target import Target
from crds.base import Json
from crds.names import (
    EXCLUSIVE_ANNOTATION,
    INSTANCE_REF_ANNOTATION,
    RELEASED_BY_ANNOTATION,
    TEMPLATE_UID_LABEL,
    split_tracked_gvk,
)
from crds.refs import CRD, INSTANCE, NAMESPACE, Identity, ObjectRef
from kube.client import Selection
from kube.errors import Forbidden
from objects.ordering import defined_kind
from objects.ownership import (
    annotations_of,
    asks_to_be_kept,
    is_terminating,
    labels_of,
    owner_uid,
    unreadable_policy,
)
from rendering.chart_crds import is_shared
from rendering.hooks import is_hook


class Fate(Enum):
    DELETE = auto()
    KEEP = auto()
    """It is annotated to be kept, so it is released."""
    KEEP_FOR_CONTENTS = auto()
    """It holds objects that must stay, so it is released."""
    KEEP_UNSEEN = auto()
    """We may not see all that it holds, so it is released."""
    KEEP_SHARED = auto()
    """It is from a chart's `crds` folder, or may be, so it is released."""
    WAIT_FOR_CONTENTS = auto()
    """Something in it has yet to be disposed of, and may still be released."""
    TERMINATING = auto()
    INVALID_POLICY = auto()
    """Its deletion policy can't be read, so it is neither deleted nor released."""


RELEASED = (Fate.KEEP, Fate.KEEP_FOR_CONTENTS, Fate.KEEP_UNSEEN, Fate.KEEP_SHARED)

CONTAINERS = (NAMESPACE, CRD)


async def fate_of(
    target: Target,
    live: Json,
    doomed: Collection[Identity],
    *,
    stuck: Collection[Identity] = (),
    incoming: Collection[ObjectRef] = (),
) -> Fate:
    """Writes nothing, and raises KubeError if a container's contents can't be listed.

    `doomed` is all that this cleanup removes, and `stuck` what it has failed to remove so far.
    `incoming` are objects that will exist by the time of the delete.
    """
    if asks_to_be_kept(live):
        return Fate.KEEP
    if is_terminating(live):
        return Fate.TERMINATING
    if unreadable_policy(live):
        return Fate.INVALID_POLICY
    if await may_be_shared(target, live):
        return Fate.KEEP_SHARED
    if ObjectRef.of(live).group_kind not in CONTAINERS:
        return Fate.DELETE
    if any(would_hold(live, content) for content in incoming):
        return Fate.KEEP_FOR_CONTENTS
    # Until a child instance is gone, its own objects look wanted.
    if any(each[:2] == INSTANCE for each in stuck):
        return Fate.WAIT_FOR_CONTENTS
    if not target.owner.deleting and would_hold(live, target.owner.template_ref):
        return Fate.KEEP_FOR_CONTENTS
    return await _fate_by_contents(target, live, doomed, stuck)


async def may_be_shared(target: Target, live: Json) -> bool:
    """Also counts a CRD that may be shared, as version 0.1.0 did not record where one came from."""
    if is_shared(live) or ObjectRef.of(live).group_kind != CRD:
        return is_shared(live)
    if is_hook(live):
        return True
    if EXCLUSIVE_ANNOTATION in annotations_of(live):
        return False
    template = await target.home.find(target.owner.template_ref)
    rendered_by = labels_of(live).get(TEMPLATE_UID_LABEL)
    is_known = template and rendered_by in (None, template["metadata"]["uid"])
    return not (template and is_known) or "helm" in template["spec"]


async def _fate_by_contents(
    target: Target, container: Json, doomed: Collection[Identity], stuck: Collection[Identity]
) -> Fate:
    """Deleting a Namespace or a CRD deletes all that is in it, so we look inside first."""
    owners: dict[str, Json | None] = {}
    verdict = Fate.DELETE
    contents, is_complete = await _list_contents(target, container)
    for obj in contents:
        inside = ObjectRef.of(obj)
        if is_terminating(obj):
            continue
        uid = owner_uid(obj)
        if _must_stay(target, obj, doomed) and (uid or not _inherits_annotations(obj)):
            return Fate.KEEP_FOR_CONTENTS
        if inside.identity in doomed:
            verdict = Fate.WAIT_FOR_CONTENTS if inside.identity in stuck else verdict
            continue
        if uid and uid not in owners:
            owners[uid] = await find_owner(target.home, obj)
        owner = owners.get(uid or "")
        if owner and is_terminating(owner):
            verdict = verdict if uid == target.owner.subject.uid else Fate.WAIT_FOR_CONTENTS
        elif owner or inside.group_kind == INSTANCE:
            return Fate.KEEP_FOR_CONTENTS
    return Fate.KEEP_UNSEEN if verdict == Fate.DELETE and not is_complete else verdict


def would_hold(container: Json, content: ObjectRef) -> bool:
    """Tells whether the first is a Namespace or a CRD that would take the second along."""
    ref = ObjectRef.of(container)
    if ref.group_kind == CRD:
        return content.group_kind == defined_kind(container)
    return ref.group_kind == NAMESPACE and content.namespace == ref.name


def _must_stay(target: Target, obj: Json, doomed: Collection[Identity]) -> bool:
    """Tells whether it is to be kept, may be meant to be, or was released by this very instance.

    A slip in the policy of a doomed object blocks its own delete instead, and the container waits.
    """
    released_by = annotations_of(obj).get(RELEASED_BY_ANNOTATION)
    is_released = released_by == str(target.owner.subject) and not owner_uid(obj)
    may_be_kept = ObjectRef.of(obj).identity not in doomed and bool(unreadable_policy(obj))
    return asks_to_be_kept(obj) or is_released or may_be_kept


def _inherits_annotations(obj: Json) -> bool:
    """Tells whether a controller copied them from its parent, as it does for a ReplicaSet."""
    return "ownerReferences" in obj["metadata"] and INSTANCE_REF_ANNOTATION in annotations_of(obj)


async def _list_contents(target: Target, container: Json) -> tuple[list[Json], bool]:
    """Returns the objects, and whether we were allowed to list every kind."""
    kube = target.kube
    if ObjectRef.of(container).group_kind == CRD:
        group, kind = defined_kind(container)
        api_version = f"{group}/{container['spec']['versions'][0]['name']}"
        return await kube.find_all(Selection(api_version, kind, metadata_only=True)), True

    tracked = {split_tracked_gvk(gvk)[1] for gvk in target.owner.status.tracked_gvks or []}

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
