"""Searches by label for the objects of an instance that its inventory may lack."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from activities.runtime.activity import new_step_id
from activities.runtime.concurrency import each
from activities.runtime.failure import failing_as, is_outage
from activities.store.inventory import entry_for
from activities.target.target import Target
from crds import names
from crds.base import Json
from crds.conditions import Reason
from crds.instance import RenderedResource
from crds.principals import OPERATOR
from crds.refs import ObjectRef, Subject
from kube.client import Selection
from kube.errors import Forbidden, KubeError
from objects.ownership import is_restored, owner_uid


@dataclass(frozen=True)
class Search:
    objects: Sequence[Json] = ()
    """These have only their metadata."""
    entries: Sequence[RenderedResource] = ()
    """There is one for each object. If the inventory lacked it, a write may be pending."""
    searched: frozenset[str] = frozenset()
    errors: Mapping[str, KubeError] = field(default_factory=dict)
    """The keys of both are kinds, as in `trackedGVKs`."""


async def search_by_label(
    target: Target, more_kinds: Sequence[str] = (), *, thorough: bool = False
) -> Search:
    """Searches the tracked kinds and `more_kinds`. If `trackedGVKs` is lost, it searches all.

    Without an inventory, or if `thorough`, it also finds what an earlier instance of that name has
    left. That costs a second list of each kind.
    """
    owner, tracked = target.owner, target.owner.status.tracked_gvks
    has_inventory = bool(owner.status.rendered_resources)
    selectors = [target.selector]
    if thorough or not has_inventory:
        selectors.append(_name_selector(owner.subject))
    if tracked is None:
        served = await target.kube.discovery.listable()
        gvks = [names.tracked_gvk(resource.api_version, resource.kind) for resource in served]
    else:
        gvks = sorted({*tracked, *more_kinds})
    found: dict[ObjectRef, Json] = {}
    searched: set[str] = set()
    errors: dict[str, KubeError] = {}

    async def search_kind(gvk: str) -> None:
        # With an inventory this is only a safety net, for which a moment's lag is no harm.
        kind = Selection(*names.split_tracked_gvk(gvk), metadata_only=True, cached=has_inventory)
        try:
            lists = [
                await _find_all(target, replace(kind, labels=one), is_in_doubt=gvk in more_kinds)
                for one in selectors
            ]
        except KubeError as error:
            # We can't have made objects of an untracked kind that we may not even list.
            if tracked is not None or not isinstance(error, Forbidden):
                errors[gvk] = error
        else:
            found.update({ObjectRef.of(obj): obj for listed in lists for obj in listed})
            searched.add(gvk)

    await each(gvks, search_kind)
    refs = sorted((ref for ref in found if _belongs(target, found[ref])), key=lambda r: r.identity)
    # Under a rollout, revision 0 says that the object may be from one that was rolled back.
    revision = 0 if owner.status.applied_revision else None
    marks = {"pending_write": new_step_id(), "revision": revision}
    entries = [entry_for(ref, found[ref]).model_copy(update=marks) for ref in refs]
    return Search([found[ref] for ref in refs], entries, frozenset(searched), errors)


async def search_or_fail(target: Target, late_kinds: Sequence[str] = ()) -> Search:
    """Searches for a pass, and raises Failure where an object could otherwise be missed for good.

    Call it before the inventory is written, since afterwards nothing shows that it had been lost.
    The watcher has seen an unlisted object in each of `late_kinds`.
    """
    with failing_as(Reason.APPLY_FAILED, "can't search for the instance's objects"):
        search = await search_by_label(target, late_kinds, thorough=bool(late_kinds))
        status = target.owner.status
        is_lost = status.tracked_gvks is None or not status.rendered_resources
        for gvk, error in sorted(search.errors.items()):
            if is_lost or (gvk in late_kinds and is_outage(error)):
                raise error
    return search


async def search_owned(target: Target, late_kinds: Sequence[str] = ()) -> Search:
    """Spares the search for an instance that has no finalizer yet, and so no objects."""
    return await search_or_fail(target, late_kinds) if target.owner.protected else Search()


async def _find_all(target: Target, selection: Selection, *, is_in_doubt: bool) -> list[Json]:
    """Lists in all namespaces. An account may have rights in only some, so it lists in those."""
    if target.principal == OPERATOR:
        return await target.kube.find_all(selection)
    kind = names.group_of(selection.api_version), selection.kind
    listed = [entry for entry in target.owner.inventory.entries if entry.ref.group_kind == kind]
    namespaces = {entry.ref.namespace for entry in listed if entry.may_exist}
    if is_in_doubt or len(namespaces) != 1:
        with suppress(Forbidden):
            return await target.kube.find_all(selection)
        # Where the operator's own watch of the kind works, it knows of all namespaces to look in.
        try:
            namespaces |= {ObjectRef.of(o).namespace for o in await target.home.find_all(selection)}
        except Forbidden:
            namespaces |= set() if listed else {target.owner.subject.namespace}
    found = []
    for namespace in sorted(namespaces):
        try:
            found += await target.kube.find_all(replace(selection, namespace=namespace))
        except Forbidden as error:
            if not await target.goes_with_namespace(namespace, error):
                raise
    return found


def _belongs(target: Target, obj: Json) -> bool:
    subject, owner = target.owner.subject, owner_uid(obj)
    if owner == subject.uid:
        return True
    # Once the instance is gone, the other objects with its name are those of a successor.
    if target.owner.deleting and not target.owner.protected:
        return False
    # In another namespace, marks without our field manager are more likely those of a copy.
    is_likely = bool(owner) or ObjectRef.of(obj).namespace in ("", subject.namespace)
    return is_likely and is_restored(obj, subject)


def _name_selector(instance: Subject) -> str:
    name = f"{names.INSTANCE_NAME_LABEL}={names.label_value(instance.name)}"
    namespace = f"{names.INSTANCE_NAMESPACE_LABEL}={instance.namespace}"
    return f"{names.INSTANCE_UID_LABEL},{name},{namespace}"
