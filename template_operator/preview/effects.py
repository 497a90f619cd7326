"""What a pass would do to each object."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum

from activities.inputs.desired import Desired
from activities.runtime.concurrency import each
from activities.runtime.failure import Failure
from activities.runtime.toolbox import Toolbox
from activities.status.inventory import Inventory, by_identity
from activities.status.record import InstanceRecord
from activities.sync.change import Action, Change
from activities.sync.containers import CONTAINERS
from activities.sync.holds import Holds
from activities.sync.leftovers import find_leftovers
from activities.sync.orphans import Fate, fate_of
from activities.sync.plan import Plan
from activities.sync.search import search_by_label
from crds.base import Json
from crds.conditions import Reason
from crds.instance import TemplateInstanceStatus
from crds.refs import CRD, INSTANCE, NAMESPACE, Identity, ObjectRef, subject_of
from kube.client import Client
from kube.errors import Forbidden
from objects.estimate import estimate_apply
from objects.fields import content_of
from objects.ownership import asks_to_be_kept, is_ours, unreadable_policy
from template_operator.preview.client import UNVALIDATED, MissingRight, PreviewClient
from template_operator.preview.redaction import Redactor

_DEFERRED = "validated only once the earlier waves are running"
_AFTER_HOOKS = "validated only once the hooks have run"
_DELETION_NOTES = {
    NAMESPACE: "with all that is in it",
    CRD: "with all objects of its kind",
    INSTANCE: "with all that it rendered",
}


class Verb(StrEnum):
    """In the order in which they are shown."""

    DELETE = "delete"
    RECREATE = "recreate"
    HOLD = "hold"
    RELEASE = "release"
    CREATE = "create"
    CHANGE = "change"


_FATES = {
    Fate.KEEP: (Verb.RELEASE, "annotated to be kept"),
    Fate.KEEP_FOR_CONTENTS: (Verb.RELEASE, "it holds objects that stay"),
    Fate.KEEP_SHARED: (Verb.RELEASE, "a chart's CRD is shared"),
    # The operator may well see more than the user does.
    Fate.KEEP_UNSEEN: (Verb.DELETE, "with all that is in it, unless some of that must stay"),
    Fate.TERMINATING: (Verb.DELETE, "already terminating"),
}


@dataclass(frozen=True)
class Effect:
    verb: Verb
    ref: ObjectRef
    note: str = ""
    diff: list[str] = field(default_factory=list)
    wave: int | None = None
    """Set if the render has several."""


async def writes(kube: Client, plan: Plan, redactor: Redactor) -> list[Effect]:
    assert isinstance(kube, PreviewClient)

    async def effect(change: Change) -> Effect | None:
        live, predicted, note = change.live, change.predicted, kube.note_on(change.ref)
        if change.action == Action.NONE:
            return None
        if change.action == Action.STAMP:
            return Effect(Verb.CHANGE, change.ref, "CreateOnly: only our labels and annotations")
        if change.action == Action.RECREATE and live:
            lines = redactor.diff(live, estimate_apply(live, change.desired))
            return Effect(Verb.RECREATE, change.ref, "an immutable field changes", lines)
        if change.action is None:
            deferred = _DEFERRED if change.wave > plan.waves[0] else _AFTER_HOOKS
            live, note = await kube.find(change.ref), deferred if change.deferred else UNVALIDATED
            predicted = live and estimate_apply(live, change.desired)
        if live is None:
            return Effect(Verb.CREATE, change.ref, note, redactor.diff(None, change.desired))
        if predicted and content_of(predicted) != content_of(live):
            return Effect(Verb.CHANGE, change.ref, note, redactor.diff(live, predicted))
        return None

    effects, has_waves = await each(plan.changes, effect), len(plan.waves) > 1
    return [
        replace(found, wave=change.wave if has_waves else None)
        for change, found in zip(plan.changes, effects, strict=True)
        if found
    ]


async def disposals(
    tools: Toolbox, record: InstanceRecord, plan: Plan, desired: Desired
) -> list[Effect]:
    holds, status = (
        Holds(tools, _plainly(record), desired.template),
        await _with_all_objects(record),
    )
    orphans = plan.orphans(Inventory(status), desired.looked_up)
    going = await holds.sort_out(status, orphans, plan.owned)
    held = [Effect(Verb.HOLD, ref, holds.reasons[ref]) for ref in Inventory(status).held()]
    return held + await _disposals(record, going, [change.ref for change in plan.changes])


async def final_disposals(record: InstanceRecord) -> list[Effect]:
    """What the deletion of the instance would do."""
    entries = Inventory(await _with_all_objects(record)).entries if record.protected else []
    staying: list[ObjectRef] = []
    with suppress(Forbidden):  # An estimate that may not read Secrets shows them as deleted.
        staying = (await find_leftovers(_plainly(record), entries)).to_release
    going = [ref for ref in map(ObjectRef.of_entry, entries) if ref not in staying]
    released = [Effect(Verb.RELEASE, ref, "it holds data that stays") for ref in staying]
    return released + await _disposals(record, going, staying)


async def departing(
    kube: Client, deleted: Iterable[ObjectRef], *, deep: bool
) -> dict[ObjectRef, Json]:
    """The instances among them, as they are once deleted. With `deep`, their children too."""
    found: dict[ObjectRef, Json] = {}
    waiting = list(deleted)
    while waiting:
        ref = waiting.pop()
        live = await kube.find(ref) if ref.group_kind == INSTANCE and ref not in found else None
        if live and not asks_to_be_kept(live):
            found[ref] = live | {"metadata": {"deletionTimestamp": ""} | live["metadata"]}
            entries = InstanceRecord(kube, subject_of(live), live).status.rendered_resources
            waiting += map(ObjectRef.of_entry, entries if deep and entries else ())
    return found


def _plainly(record: InstanceRecord) -> InstanceRecord:
    """With a client that raises Forbidden, for steps that only read and know what to make of it."""
    kube = Client(record.kube.transport, record.kube.discovery, record.kube.user)
    return InstanceRecord(kube, record.subject, record.raw)


async def _with_all_objects(record: InstanceRecord) -> TemplateInstanceStatus:
    status = record.status
    inventory = Inventory(status)
    if record.protected:  # No object is created without the finalizer.
        inventory.include((await search_by_label(record.kube, record.subject, status)).entries)
    return status


async def _disposals(
    record: InstanceRecord, unwanted: list[ObjectRef], wanted: list[ObjectRef]
) -> list[Effect]:
    kube, entries = record.kube, by_identity(record.status)
    assert isinstance(kube, PreviewClient)
    refs = {ref.identity: ref for ref in unwanted}
    doomed, judge = set(refs), record
    if any(ref.group_kind in CONTAINERS for ref in unwanted):
        # A Namespace's turn comes after the children's, so what they own in it does not keep it.
        with suppress(MissingRight):
            upcoming = kube.upcoming | await departing(kube, unwanted, deep=True)
            judge = InstanceRecord(replace(kube, upcoming=upcoming), record.subject, record.raw)

    async def effect(identity: Identity) -> Effect | None:
        live, entry = await kube.find(refs[identity]), entries.get(identity)
        if live is None or not is_ours(live, record.subject, entry.uid if entry else None):
            return None
        ref, fate = refs[identity], await fate_of(judge, live, doomed, incoming=wanted)
        if fate == Fate.INVALID_POLICY:
            message = f"{ref} can't be deleted: {unreadable_policy(live)}"
            raise Failure(Reason.DISPOSAL_FAILED, message)
        deleted = Verb.DELETE, _DELETION_NOTES.get(ref.group_kind, "")
        verb, note = _FATES.get(fate, deleted)
        return Effect(verb, ref, note or kube.note_on(ref))

    return list(filter(None, await each(sorted(doomed), effect)))
