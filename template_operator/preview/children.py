"""Finds the instances and Templates that a pass would add, change or remove, as they would be."""

import uuid
from dataclasses import dataclass, field
from functools import partial

from activities.plan.decisions import Decision, Defer, Stamp, Update
from activities.plan.nulls import Nulls
from activities.plan.planner import Plan
from activities.runtime.concurrency import each
from activities.runtime.failure import failing_as
from activities.store.instance import Instance
from crds.base import Json
from crds.conditions import Reason
from crds.instance import TemplateInstance
from crds.refs import INSTANCE, TEMPLATE, ObjectRef
from crds.template import Template
from kube.client import Client
from objects.estimate import estimate_apply
from template_operator.preview.baseline import as_applied
from template_operator.preview.effects import Effect, Verb, departing
from template_operator.preview.proposal import Affected
from template_operator.preview.secrecy import Secrecy
from watcher.known import KnownInstance

_WRITES = (Verb.CREATE, Verb.CHANGE, Verb.RECREATE)


@dataclass(frozen=True)
class Offspring:
    children: list[Affected] = field(default_factory=list)
    templates: dict[ObjectRef, Template] = field(default_factory=dict, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """Those Templates may hold these values."""


async def offspring_of(
    kube: Client, parent: Affected, plan: Plan, effects: list[Effect], secrecy: Secrecy
) -> Offspring:
    """Raises Failure."""
    children = await removed_children(kube, parent, effects)
    if not any(each.wanted.ref.group_kind in (INSTANCE, TEMPLATE) for each in plan.decisions):
        return Offspring(children)
    written = {effect.ref for effect in effects if effect.verb in _WRITES}
    changes = [d for d in plan.decisions if d.wanted.ref in written and not isinstance(d, Stamp)]
    versions = await each(changes, partial(_before_and_after, kube, Nulls(kube)))
    after = {ObjectRef.of(new): new for _, new in versions}
    upcoming = parent.upcoming | {ObjectRef.of(parent.proposed.raw): parent.proposed.raw} | after
    versions += [
        (each.live, each.live)
        for each in plan.decisions
        if each.wanted.ref.group_kind == INSTANCE and each.wanted.ref not in after and each.live
        if _reads_any(each.live, after)
    ]
    templates = {}
    for old, new in versions:
        ref = ObjectRef.of(new)
        # Where no dry run has checked it, this stands in for the API server.
        with failing_as(Reason.APPLY_FAILED, ref):
            if ref.group_kind == TEMPLATE:
                templates[ref] = Template.model_validate(new)
            elif ref.group_kind == INSTANCE:
                TemplateInstance.model_validate(new)
                versions_of_child = Instance(new), Instance(old) if old else None
                secrets = secrecy.passed_to(*filter(None, (old, new)))
                children.append(
                    Affected(*versions_of_child, parent.proposed.subject, upcoming, secrets)
                )
    return Offspring(children, templates, tuple(secrecy.secrets))


async def removed_children(kube: Client, parent: Affected, effects: list[Effect]) -> list[Affected]:
    deleted = [effect.ref for effect in effects if effect.verb == Verb.DELETE]
    leaving = await departing(kube, deleted, deep=False)
    upcoming, via = parent.upcoming | leaving, parent.proposed.subject
    return [
        Affected(Instance(raw), None, via, upcoming, is_removed=True) for raw in leaving.values()
    ]


async def _before_and_after(
    kube: Client, nulls: Nulls, decision: Decision
) -> tuple[Json | None, Json]:
    if isinstance(decision, Update) and decision.predicted:
        return decision.live, decision.predicted
    live = await kube.find(decision.wanted.ref) if isinstance(decision, Defer) else decision.live
    body = await nulls.settled(decision.wanted.manifest)
    if live:
        return live, estimate_apply(live, body)
    # Each needs a UID of its own, by which its children find it.
    return None, as_applied(body, str(uuid.uuid5(uuid.NAMESPACE_URL, str(decision.wanted.ref))))


def _reads_any(instance: Json, objects: dict[ObjectRef, Json]) -> bool:
    return any(
        (source.gvk, source.name) == (ref.gvk, ref.name) and ref.namespace in (source.namespace, "")
        for source in KnownInstance.of(instance).sources
        for ref in objects
    )
