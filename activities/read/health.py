"""Judges live objects: their health, and the gate that waves and dependents wait for."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from activities.read.pods import PodFindings, examine_pods, has_pods_to_read
from activities.read.revision import staging_of
from activities.runtime.concurrency import each
from activities.runtime.toolbox import Toolbox
from activities.target.target import Owned, Target
from crds.base import Json, seconds_in
from crds.conditions import Reason
from crds.instance import Gate
from crds.refs import CLAIM, ObjectRef
from crds.template import Template
from crds.times import timestamp
from kube.client import Client
from kube.errors import Forbidden, KindNotServed
from objects.gate import class_of_unused, gate_trouble, has_stale_conditions, is_custom
from objects.health import UNSEEN_CHANGE, Trouble, trouble_of, unsettled, worst_of
from objects.jobs import trouble_after
from objects.set_marks import stamp_of
from rendering.errors import RenderError
from rendering.masking import plain_text
from rendering.object_rules import health_rule_for

_MESSAGE_LIMIT = 600
_VERDICTS: dict[str, Trouble] = {
    "inProgress": (Reason.PROGRESSING, "is in progress, by its health rule"),
    "failed": (Reason.DEGRADED, "has failed, by its health rule"),
    "current": None,
    "": (Reason.PROGRESSING, "is not current, by its health rule"),
}


@dataclass(frozen=True)
class Assessment:
    unhealthy: Mapping[ObjectRef, Trouble]
    unpassed: Mapping[ObjectRef, Trouble]
    pods: Mapping[ObjectRef, PodFindings] = field(default_factory=dict)

    @property
    def next_look_in(self) -> float | None:
        return min(filter(None, (one.next_look_in for one in self.pods.values())), default=None)

    @property
    def unsettled_kinds(self) -> tuple[str, ...]:
        """Lists the kinds with an object that is in trouble, or whose Pods are being followed."""
        troubled = (ref for ref in self.unpassed if self.unpassed[ref] or self.unhealthy[ref])
        return tuple(sorted({ref.gvk for ref in (*troubled, *self.pods)}))

    @property
    def health(self) -> tuple[Reason, str]:
        return worst_of(self.unhealthy)

    def gate(self, only: Iterable[ObjectRef] | None = None) -> Gate:
        found = self.unpassed if only is None else {ref: self.unpassed[ref] for ref in only}
        reason, message = worst_of(found)
        if reason == Reason.ALL_HEALTHY:
            end = max(filter(None, (one.soaks_until for one in self.pods.values())), default=None)
            until = end and timestamp(end)
            return Gate(state="Passed", soaks_until=until or None)
        message = plain_text(message, _MESSAGE_LIMIT)
        return Gate(state="Failed" if reason == Reason.DEGRADED else "Waiting", message=message)


async def assess(target: Target, template: Template | None, objects: Sequence[Owned]) -> Assessment:
    tools, namespace = target.tools, target.owner.subject.namespace
    ruled = await _by_rules(tools, template, namespace, objects) if template else {}
    unhealthy: dict[ObjectRef, Trouble] = {}
    unpassed: dict[ObjectRef, Trouble] = {}
    for owned in objects:
        ref, live = owned.entry.ref, owned.live
        if owned.error:
            unhealthy[ref] = unpassed[ref] = Reason.MISSING, f"can't be read: {owned.error}"
        elif (outcome := owned.outcome) and unsettled(live):
            unhealthy[ref] = unpassed[ref] = trouble_after(outcome)
        elif live and ref in ruled:
            unhealthy[ref] = ruled[ref]
            unpassed[ref] = UNSEEN_CHANGE if has_stale_conditions(live) else ruled[ref]
        else:
            unhealthy[ref] = trouble_of(ref, live)
            unpassed[ref] = await _gate_trouble(target.home, ref, live, unhealthy[ref])

    pods = await _by_pods(target.kube, objects, unpassed, _min_soak(template, target.owner.raw))
    for ref, found in pods.items():
        if found.trouble and not ruled.get(ref):  # A rule that finds fault has the last word.
            unpassed[ref] = found.trouble
            if unhealthy[ref] or found.trouble[0] == Reason.DEGRADED:
                unhealthy[ref] = found.trouble
    return Assessment(unhealthy, unpassed, pods)


async def _by_pods(
    kube: Client, objects: Sequence[Owned], unpassed: Mapping[ObjectRef, Trouble], soak: float
) -> dict[ObjectRef, PodFindings]:
    workloads = {e.ref: live for e, live, _ in objects if live and has_pods_to_read(live)}
    found = await each(
        list(workloads), lambda ref: examine_pods(kube, workloads[ref], unpassed[ref], soak)
    )
    return dict(zip(workloads, found, strict=True))


def _min_soak(template: Template | None, instance: Json) -> float:
    """The rollout on whose trial the instance is may be its Template's or its set's."""
    staging, rollout = staging_of(template), template.spec.rollout if template else None
    own = seconds_in(rollout.min_soak) if rollout and staging and staging.on_trial else 0
    return max(own, stamp.min_soak if (stamp := stamp_of(instance)) else 0)


async def _gate_trouble(kube: Client, ref: ObjectRef, obj: Json | None, health: Trouble) -> Trouble:
    # Without the right to read a StorageClass, a claim has to be bound.
    with suppress(Forbidden, KindNotServed):
        if obj and ref.group_kind == CLAIM and (name := class_of_unused(obj)):
            found = await kube.find(ObjectRef("storage.k8s.io/v1", "StorageClass", "", name))
            if found and found.get("volumeBindingMode") == "WaitForFirstConsumer":
                return None
        if obj and not health and is_custom(ref.group_kind[0]) and not obj.get("status"):
            resource = await kube.discovery.resource(obj["apiVersion"], ref.kind)
            if resource.has_status:
                return Reason.PROGRESSING, "has no status yet"
    return gate_trouble(ref, obj, health)


async def _by_rules(
    tools: Toolbox, template: Template, namespace: str, objects: Sequence[Owned]
) -> dict[ObjectRef, Trouble]:
    """Judges those objects on which a health rule decides."""
    rules = [rule for rule in template.spec.object_rules if rule.health]
    cases = {
        entry.ref: (expressions, _visible(live))
        for entry, live, _ in (objects if rules else ())
        if live and (expressions := health_rule_for(entry.ref, rules)) and not unsettled(live)
    }
    if not cases:
        return {}
    try:
        answers = await tools.renderer.assess(template, namespace, list(cases.values()))
    except RenderError as error:
        return dict.fromkeys(
            cases, (Reason.PROGRESSING, f"can't be judged by its health rule: {error.message}")
        )
    return {
        ref: (Reason.PROGRESSING, f"can't be judged yet: health.{name} {problem}")
        if problem
        else _VERDICTS[name]
        for (ref, (expressions, _)), (name, problem) in zip(cases.items(), answers, strict=True)
        if name or "current" in expressions  # Without one, the built-in rules have the last word.
    }


def _visible(obj: Json) -> Json:
    metadata = {key: value for key, value in obj["metadata"].items() if key != "managedFields"}
    shown = {key: obj[key] for key in ("apiVersion", "kind", "spec", "status") if key in obj}
    return shown | {"metadata": metadata}
