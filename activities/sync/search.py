"""Finds an instance's live objects: by reference, and by label where the inventory may miss one."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from activities.runtime.concurrency import each
from activities.runtime.failure import failing_as, is_outage
from activities.status.inventory import entry_for
from activities.status.record import InstanceRecord
from activities.sync.fence import new_step_id
from crds.base import Json
from crds.conditions import Reason
from crds.instance import RenderedResource, TemplateInstanceStatus
from crds.names import (
    INSTANCE_NAME_LABEL,
    INSTANCE_NAMESPACE_LABEL,
    INSTANCE_UID_LABEL,
    label_value,
    split_tracked_gvk,
    tracked_gvk,
)
from crds.refs import Identity, ObjectRef, Subject
from kube.client import Client, Selection
from kube.errors import Forbidden, KindNotServed, KubeError
from objects.ownership import is_restored, owner_uid

# A list by label makes the API server read every object of the kind.
_WORTH_A_LIST = 50


async def list_in_bulk(
    kube: Client, instance: Subject, refs: Sequence[ObjectRef]
) -> dict[Identity, Json]:
    """Lists the instance's objects of each kind that `refs` has many of.

    This only saves requests. An object that the result lacks must still be read by name.
    """
    by_kind: dict[tuple[str, str], list[str]] = defaultdict(list)
    for ref in refs:
        by_kind[ref.api_version, ref.kind].append(ref.namespace)
    found: dict[Identity, Json] = {}
    for (api_version, kind), namespaces in by_kind.items():
        if len(namespaces) < _WORTH_A_LIST:
            continue
        namespace = namespaces[0] if len(set(namespaces)) == 1 else None
        with suppress(Forbidden, KindNotServed):
            selection = Selection(api_version, kind, namespace, _label_selector(instance))
            found |= {ObjectRef.of(obj).identity: obj for obj in await kube.list(selection)}
    return found


@dataclass
class Search:
    objects: list[Json] = field(default_factory=list)
    """Metadata only."""
    searched: set[str] = field(default_factory=set)
    errors: dict[str, KubeError] = field(default_factory=dict)
    """By kind, as in `trackedGVKs`."""
    revision: int | None = None
    """0 under a rollout, where any of them may be from a revision that was rolled back."""

    @property
    def entries(self) -> list[RenderedResource]:
        """For objects that the inventory lacks, of which any may have a write pending."""
        pending = {"pending_write": new_step_id(), "revision": self.revision}
        return [entry_for(ObjectRef.of(o), o).model_copy(update=pending) for o in self.objects]


async def search_by_label(
    kube: Client, instance: Subject, status: TemplateInstanceStatus, *, thorough: bool = False
) -> Search:
    """The objects that the instance owns. If `trackedGVKs` is lost, every kind is searched.

    Without an inventory, or if `thorough`, it also finds what an earlier instance of that name has
    left. That costs a second list of each kind.
    """
    selectors = [_label_selector(instance)]
    if thorough or not status.rendered_resources:
        selectors.append(_name_selector(instance))
    search = Search(revision=0 if status.applied_revision else None)
    gvks = status.tracked_gvks
    if gvks is None:
        gvks = [tracked_gvk(r.api_version, r.kind) for r in await kube.discovery.listable()]

    async def search_kind(gvk: str) -> None:
        selection = Selection(
            *split_tracked_gvk(gvk),
            metadata_only=True,
            # With an inventory this is only a safety net, for which a moment's lag is no harm.
            cached=bool(status.rendered_resources),
        )
        try:
            lists = [await kube.find_all(replace(selection, labels=one)) for one in selectors]
        except KubeError as error:
            # We can't have made objects of an untracked kind that we may not even list.
            if status.tracked_gvks is not None or not isinstance(error, Forbidden):
                search.errors[gvk] = error
            return
        found = {ObjectRef.of(obj): obj for listed in lists for obj in listed}
        search.objects += [obj for obj in found.values() if _belongs_to(instance, obj)]
        search.searched.add(gvk)

    await each(gvks, search_kind)
    search.objects.sort(key=lambda obj: ObjectRef.of(obj).identity)
    return search


async def search_owned(record: InstanceRecord, more_kinds: Sequence[str] = ()) -> Search:
    """Finds objects that the inventory may lack.

    Call it before writing the inventory: afterwards, nothing shows that it had been lost.
    `more_kinds` are known to have such an object, so an outage in one of them is a Failure.
    """
    if not record.protected:  # No object is created without the finalizer.
        return Search()
    status = record.status
    if status.tracked_gvks is not None:
        status.tracked_gvks = sorted({*status.tracked_gvks, *more_kinds})
    with failing_as(Reason.APPLY_FAILED, "can't search for the instance's objects"):
        search = await search_by_label(
            record.kube, record.subject, status, thorough=bool(more_kinds)
        )
        for gvk, error in sorted(search.errors.items()):
            if status.tracked_gvks is None or (gvk in more_kinds and is_outage(error)):
                raise error
    return search


def _belongs_to(instance: Subject, obj: Json) -> bool:
    """In another namespace, marks without our field manager are more likely those of a copy."""
    if owner := owner_uid(obj):
        return owner == instance.uid or is_restored(obj, instance)
    return is_restored(obj, instance) and ObjectRef.of(obj).namespace in ("", instance.namespace)


def _name_selector(instance: Subject) -> str:
    name = f"{INSTANCE_NAME_LABEL}={label_value(instance.name)}"
    return f"{INSTANCE_UID_LABEL},{name},{INSTANCE_NAMESPACE_LABEL}={instance.namespace}"


def _label_selector(instance: Subject) -> str:
    return f"{INSTANCE_UID_LABEL}={instance.uid}"
