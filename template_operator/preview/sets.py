"""Previews who would join a set, change and leave, with the operator's own rules."""

from contextlib import suppress
from dataclasses import dataclass, field

from activities.members.open_set import OpenSet, stays
from activities.members.removal import objection_to_removing
from activities.members.writing import objection_to_adopting
from activities.plan.consent import Consent
from activities.report.instance_set import SetRecord
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from crds.base import Json
from crds.conditions import Reason
from crds.instance_set import MOST_MEMBERS, TemplateInstanceSet
from crds.names import API_VERSION, SET_KIND, SET_STAMP_ANNOTATION
from crds.refs import ObjectRef, Subject
from objects.ownership import annotations_of, asks_to_be_kept
from rendering.masking import Masker
from sets.instances import as_patched, instance_for, patch_for
from sets.members import MemberError, Namespace, SetMember
from sets.roster import Departure, Roster
from template_operator.preview.baseline import as_applied
from template_operator.preview.client import MissingRight
from template_operator.preview.effects import Effect, Verb
from template_operator.preview.instance import Preview
from template_operator.preview.proposal import UID_TO_COME, Affected
from template_operator.preview.redaction import Redactor

_REDACTOR = Redactor(Masker([]))  # A set holds no value of a Secret.


async def preview_set(
    tools: Toolbox, proposed: TemplateInstanceSet, in_files: dict[ObjectRef, Json]
) -> tuple[list[Preview], list[Affected]]:
    """Returns the previews of the set and of its failing members, and the instances to follow."""
    metadata = proposed.metadata.to_json() | {"uid": UID_TO_COME, "generation": 1}
    raw = {"apiVersion": API_VERSION, "kind": SET_KIND, "metadata": metadata}
    raw["spec"] = proposed.spec.model_dump(mode="json", exclude_unset=True)
    the_set = OpenSet(tools, SetRecord(tools.kube, raw))
    instances, namespaces = await the_set.instances(), await the_set.namespaces()
    namespaces |= {ref.name: Namespace.of(obj) for ref, obj in in_files.items()}
    members = {member.place: member for member in the_set.generators.all_members(namespaces)}
    if len(members) > MOST_MEMBERS:
        message = f"it has {len(members)} members, and may have {MOST_MEMBERS}"
        reason = Reason.TOO_MANY_MEMBERS
        return [Preview(the_set.subject, [], reason, message, fails=True, noun="set")], []
    changes = _Changes(the_set, in_files)
    for place, member in members.items():
        await changes.write(member, instances.get(place), has_home=member.namespace in namespaces)
    present = {place: live for place, live in instances.items() if stays(live, namespaces)}
    await changes.remove({p: live for p, live in present.items() if p not in members}, len(present))
    own = Preview(the_set.subject, changes.effects, noun="set")
    return [own, *changes.failures], changes.affected


@dataclass
class _Changes:
    the_set: OpenSet
    namespaces_to_come: dict[ObjectRef, Json]
    effects: list[Effect] = field(default_factory=list)
    failures: list[Preview] = field(default_factory=list)
    affected: list[Affected] = field(default_factory=list)

    async def write(self, member: SetMember, live: Json | None, *, has_home: bool) -> None:
        the_set, ref = self.the_set, ObjectRef.instance(member.namespace, member.name)
        try:
            wanted = instance_for(the_set.subject, the_set.spec, member)
            upcoming = self._home_of(member, has_home)
            if live is None and (live := await the_set.tools.kube.find(ref)):
                if objection := await objection_to_adopting(the_set, live):
                    raise MemberError(Reason.OWNERSHIP_CONFLICT, objection)
                note = "it is adopted"
            else:
                note = "in its turn of the rollout" if the_set.spec.rollout else ""
        except MemberError as error:
            subject = Subject(ref.namespace, ref.name, "")
            self.failures.append(Preview(subject, [], error.reason, str(error), fails=True))
            return
        if live is None:
            after = as_applied(wanted, UID_TO_COME)
            self.effects.append(Effect(Verb.CREATE, ref, "it joins", _REDACTOR.diff(None, wanted)))
        elif patch_for(live, wanted := _with_stamp_of(live, wanted)):
            after = as_patched(live, wanted)
            self.effects.append(Effect(Verb.CHANGE, ref, note, _REDACTOR.diff(live, after)))
        else:
            return
        before = Instance(live) if live else None
        self.affected.append(Affected(Instance(after), before, the_set.subject, upcoming))

    async def remove(self, leavers: dict[str, Json], fleet: int) -> None:
        tools, removal, roster = self.the_set.tools, self.the_set.spec.removal, Roster()
        for place, live in leavers.items():
            roster.leaving[place] = departure = Departure(uid="", since=0, fleet=fleet)
            with suppress(MissingRight):
                departure.data = await objection_to_removing(tools, live, Consent.NONE)
        holds, later = roster.holds(removal), f"it leaves, after {removal.grace_period}"
        for place, live in leavers.items():
            ref = ObjectRef.of(live)
            if place in holds:
                self.effects.append(Effect(Verb.HOLD, ref, holds[place]))
            elif asks_to_be_kept(live):
                self.effects.append(Effect(Verb.RELEASE, ref, later))
            else:
                self.effects.append(Effect(Verb.DELETE, ref, later))
                via = self.the_set.subject
                self.affected.append(Affected(Instance(live), None, via, is_removed=True))

    def _home_of(self, member: SetMember, has_home: bool) -> dict[ObjectRef, Json]:
        """Returns the member's namespace if that is new or changed. Raises MemberError."""
        ref = ObjectRef("v1", "Namespace", "", member.namespace)
        if not has_home and ref not in self.namespaces_to_come:
            self.the_set.require_creates(member.namespace)
            self.namespaces_to_come[ref] = _named(ref)
            self.effects.append(Effect(Verb.CREATE, ref, "it is never deleted"))
        return {ref: self.namespaces_to_come[ref]} if ref in self.namespaces_to_come else {}


def _named(ref: ObjectRef) -> Json:
    metadata = {"name": ref.name} | ({"namespace": ref.namespace} if ref.namespace else {})
    return {"apiVersion": ref.api_version, "kind": ref.kind, "metadata": metadata}


def _with_stamp_of(live: Json, wanted: Json) -> Json:
    """The stamp changes with each edit of the set, also for a member that the edit leaves alone."""
    stamp = {k: v for k, v in annotations_of(live).items() if k == SET_STAMP_ANNOTATION}
    annotations = annotations_of(wanted) | stamp
    return wanted | {"metadata": wanted["metadata"] | {"annotations": annotations}}
