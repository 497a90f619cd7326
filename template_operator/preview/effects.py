"""Says what a pass would do to each object."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial

from activities.plan.decisions import Decision, Defer, Leave, Recreate, Stamp, Update
from activities.plan.fates import CONTAINERS, Fate, fate_of
from activities.plan.leftovers import find_leftovers
from activities.plan.orphans import plan_prune
from activities.plan.planner import Plan
from activities.read.principal import recorded_target
from activities.read.snapshot import Snapshot
from activities.runtime.concurrency import each
from activities.runtime.failure import Failure
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.target.search import search_by_label
from activities.target.target import Target
from crds.base import Json
from crds.conditions import Reason
from crds.refs import CRD, INSTANCE, NAMESPACE, ObjectRef
from kube.client import Client
from kube.errors import Forbidden
from objects.estimate import estimate_apply
from objects.fields import content_of
from objects.ownership import asks_to_be_kept, is_restored, unreadable_policy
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
    """The verbs are shown in this order."""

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
    """This is set if the render has several."""


async def writes(kube: Client, plan: Plan, redactor: Redactor) -> list[Effect]:
    assert isinstance(kube, PreviewClient)
    waves = plan.waves
    effects = await each(plan.decisions, partial(_effect_of, kube, redactor, waves[0]))
    return [
        replace(effect, wave=decision.wanted.wave if len(waves) > 1 else None)
        for decision, effect in zip(plan.decisions, effects, strict=True)
        if effect
    ]


async def _effect_of(
    kube: PreviewClient, redactor: Redactor, first_wave: int, decision: Decision
) -> Effect | None:
    ref, manifest, live = decision.wanted.ref, decision.wanted.manifest, decision.live
    note, predicted = kube.note_on(ref), None
    match decision:
        case Leave():
            return None
        case Stamp():
            return Effect(Verb.CHANGE, ref, "CreateOnly: only our labels and annotations")
        case Recreate() if live:
            lines = redactor.diff(live, estimate_apply(live, manifest))
            return Effect(Verb.RECREATE, ref, "an immutable field changes", lines)
        case Update():
            predicted = decision.predicted
        case Defer():
            awaited = _DEFERRED if decision.wanted.wave > first_wave else _AFTER_HOOKS
            live, note = await kube.find(ref), awaited if decision.awaits_wave else UNVALIDATED
            predicted = live and estimate_apply(live, manifest)
    if live is None:
        return Effect(Verb.CREATE, ref, note, redactor.diff(None, manifest))
    if predicted and content_of(predicted) != content_of(live):
        return Effect(Verb.CHANGE, ref, note, redactor.diff(live, predicted))
    return None


async def disposals(tools: Toolbox, snapshot: Snapshot, plan: Plan) -> list[Effect]:
    prune = await plan_prune(_plainly(tools), snapshot.instance, snapshot, plan)
    held = [Effect(Verb.HOLD, ref, each.reason) for ref, each in prune.held.items()]
    wanted = [decision.wanted.ref for decision in plan.decisions]
    return held + await _disposals(snapshot.target, prune.going, wanted)


async def final_disposals(tools: Toolbox, instance: Instance) -> list[Effect]:
    """Returns what the deletion of the instance would do."""
    if not instance.protected:  # No object is created without the finalizer.
        return []
    target, staying = await recorded_target(tools, instance), []
    entries = instance.inventory.together_with((await search_by_label(target)).entries)
    with suppress(Forbidden):  # An estimate that may not read Secrets shows them as deleted.
        staying = (
            await find_leftovers(Target.of(_plainly(tools), instance, target.principal), entries)
        ).to_release
    going = [entry.ref for entry in entries if entry.ref not in staying]
    released = [Effect(Verb.RELEASE, ref, "it holds data that stays") for ref in staying]
    return released + await _disposals(target, going, staying)


async def departing(
    kube: Client, deleted: Iterable[ObjectRef], *, deep: bool
) -> dict[ObjectRef, Json]:
    """Returns the instances among them as they are once deleted, and with `deep` their children."""
    found: dict[ObjectRef, Json] = {}
    waiting = list(deleted)
    while waiting:
        ref = waiting.pop()
        live = await kube.find(ref) if ref.group_kind == INSTANCE and ref not in found else None
        if live and not asks_to_be_kept(live):
            found[ref] = live | {"metadata": {"deletionTimestamp": ""} | live["metadata"]}
            waiting += (entry.ref for entry in Instance(live).inventory.entries if deep)
    return found


def _plainly(tools: Toolbox) -> Toolbox:
    assert isinstance(tools.kube, PreviewClient)
    return replace(tools, kube=tools.kube.plain)


async def _disposals(
    target: Target, unwanted: list[ObjectRef], wanted: list[ObjectRef]
) -> list[Effect]:
    kube, doomed = target.kube, {ref.identity for ref in unwanted}
    assert isinstance(kube, PreviewClient)
    if any(ref.group_kind in CONTAINERS for ref in unwanted):
        # A Namespace is deleted after the children, so what they own in it does not keep it.
        with suppress(MissingRight):
            upcoming = kube.upcoming | await departing(kube, unwanted, deep=True)
            target = replace(
                target,
                tools=replace(
                    target.tools, kube=replace(kube, user=kube.own_user, upcoming=upcoming)
                ),
            )

    async def effect(ref: ObjectRef) -> Effect | None:
        live = await kube.find(ref)
        if live is None or not (target.owns(live) or is_restored(live, target.owner.subject)):
            return None
        fate = await fate_of(target, live, doomed, incoming=wanted)
        if fate == Fate.INVALID_POLICY:
            message = f"{ref} can't be deleted: {unreadable_policy(live)}"
            raise Failure(Reason.DISPOSAL_FAILED, message)
        verb, note = _FATES.get(fate, (Verb.DELETE, _DELETION_NOTES.get(ref.group_kind, "")))
        return Effect(verb, ref, note or kube.note_on(ref))

    return list(filter(None, await each(sorted(unwanted, key=lambda ref: ref.identity), effect)))
