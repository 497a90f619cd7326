"""What a pass would do to each object."""

from dataclasses import dataclass, field
from enum import StrEnum

from activities.concurrency import each
from activities.containers import CONTAINERS, Contents, contents_of
from activities.inventory import by_identity
from activities.lookup import search_by_label
from activities.ordering import defined_kind
from activities.ownership import asks_to_be_kept, is_owned, is_terminating
from activities.plan import Action, Change, Plan, content_of
from activities.record import InstanceRecord
from crds.base import Json
from crds.refs import CRD, INSTANCE, NAMESPACE, Identity, ObjectRef
from template_operator.preview.client import PreviewClient
from template_operator.preview.estimate import estimate_apply
from template_operator.preview.redaction import Redactor

_UNVALIDATED = "validated only once what it needs is written"
_ESTIMATED = "estimated: the strict policy refuses your dry run"
_DELETION_NOTES = {
    NAMESPACE: "with all that is in it",
    CRD: "with all objects of its kind",
    INSTANCE: "with all that it rendered",
}


class Verb(StrEnum):
    """In the order in which they are shown."""

    DELETE = "delete"
    RELEASE = "release"
    CREATE = "create"
    CHANGE = "change"


@dataclass(frozen=True)
class Effect:
    verb: Verb
    ref: ObjectRef
    note: str = ""
    diff: list[str] = field(default_factory=list)


async def writes(record: InstanceRecord, plan: Plan, redactor: Redactor) -> list[Effect]:
    kube = record.kube
    assert isinstance(kube, PreviewClient)

    async def effect(change: Change) -> Effect | None:
        live, predicted = change.live, change.predicted
        note = _ESTIMATED if change.ref in kube.estimated else ""
        if change.action == Action.NONE:
            return None
        if change.action == Action.STAMP:
            return Effect(Verb.CHANGE, change.ref, "CreateOnly: only our labels and annotations")
        if change.action == Action.WAIT:
            live, note = await kube.find(change.ref), _UNVALIDATED
            predicted = live and estimate_apply(live, change.desired)
        if live is None:
            return Effect(Verb.CREATE, change.ref, note, redactor.diff(None, change.desired))
        if predicted and content_of(predicted) != content_of(live):
            return Effect(Verb.CHANGE, change.ref, note, redactor.diff(live, predicted))
        return None

    return list(filter(None, await each(plan.changes, effect)))


async def disposals(record: InstanceRecord, plan: Plan) -> list[Effect]:
    entries = by_identity(record.status)
    refs = {identity: ObjectRef.of_entry(entry) for identity, entry in entries.items()}
    if record.protected:  # No object is created without the finalizer.
        search = await search_by_label(record.kube, record.subject, record.status)
        refs = {ref.identity: ref for ref in map(ObjectRef.of, search.objects)} | refs
    wanted = [change.ref for change in plan.changes]
    doomed = refs.keys() - {ref.identity for ref in wanted}

    async def effect(identity: Identity) -> Effect | None:
        live, entry = await record.kube.find(refs[identity]), entries.get(identity)
        if live is None or not is_owned(live, record.subject, entry.uid if entry else None):
            return None
        return await _disposal(record, live, wanted, doomed)

    return list(filter(None, await each(sorted(doomed), effect)))


async def _disposal(
    record: InstanceRecord, live: Json, wanted: list[ObjectRef], doomed: set[Identity]
) -> Effect:
    ref = ObjectRef.of(live)
    if asks_to_be_kept(live):
        return Effect(Verb.RELEASE, ref, "annotated to be kept")
    if is_terminating(live):
        return Effect(Verb.DELETE, ref, "already terminating")
    if ref.group_kind in CONTAINERS and (
        any(_would_hold(live, content) for content in wanted)
        or await contents_of(record, live, doomed) == Contents.PRECIOUS
    ):
        return Effect(Verb.RELEASE, ref, "it holds objects that stay")
    return Effect(Verb.DELETE, ref, _DELETION_NOTES.get(ref.group_kind, ""))


def _would_hold(container: Json, content: ObjectRef) -> bool:
    """By the time of the prune, the new objects are in it too."""
    if ObjectRef.of(container).group_kind == CRD:
        return content.group_kind == defined_kind(container)
    return bool(content.namespace == container["metadata"]["name"])
