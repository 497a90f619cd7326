"""`status tpl/NAME`: one Template's instances, summed up."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from crds.base import Json
from crds.conditions import ConditionType, Reason
from crds.names import API_VERSION, INSTANCE_KIND
from crds.raw import at
from crds.refs import ObjectRef, template_ref_of
from kube.client import Selection
from kube.errors import Forbidden
from objects.health import condition_of
from template_operator.errors import CommandError
from template_operator.inspection.instances import Scope
from template_operator.inspection.names import TEMPLATE
from template_operator.terminal import counted, table
from watcher.known import KnownInstance, KnownTemplate

_ROWS_SHOWN = 50
_UNHEALTHY = (Reason.DEGRADED, Reason.MISSING, Reason.SUSPENDED, Reason.PROGRESSING)


class State(StrEnum):
    """In the order in which they are shown."""

    FAILED = "Failed"
    DELETING = "Deleting"
    WAITING = "Waiting"
    PENDING = "Pending"
    SUSPENDED = "Suspended"
    FROZEN = "Frozen"
    READY = "Ready"


@dataclass(frozen=True)
class Member:
    known: KnownInstance
    state: State
    revision: int | None
    reason: str
    message: str

    @property
    def needs_a_look(self) -> bool:
        return self.state not in (State.READY, State.FROZEN) or self.known.health in _UNHEALTHY


@dataclass(frozen=True)
class Fleet:
    template: Json
    members: list[Member]
    is_complete: bool
    """False if the user may list only the Template's own namespace."""


async def read_fleet(scope: Scope, argument: str) -> Fleet:
    async with scope.connect() as (kube, namespace):
        ref, is_complete = ObjectRef.template(namespace, TEMPLATE.name_in(argument)), True
        if (template := await kube.get_if_exists(ref)) is None:
            raise CommandError(f'template "{ref.name}" not found in namespace {namespace}')
        try:
            found = await kube.list(Selection(API_VERSION, INSTANCE_KIND))
        except Forbidden:
            found = await kube.list(Selection(API_VERSION, INSTANCE_KIND, namespace))
            is_complete = "targetNamespaces" not in template["spec"]
    known = KnownTemplate.of(template)
    members = [_member(raw, known) for raw in found if template_ref_of(raw) == ref]
    members.sort(key=lambda member: (list(State).index(member.state), str(member.known.subject)))
    return Fleet(template, members, is_complete)


def as_json(fleet: Fleet) -> Json:
    ref, states = ObjectRef.of(fleet.template), Counter(each.state for each in fleet.members)
    return {
        "namespace": ref.namespace,
        "name": ref.name,
        "generation": fleet.template["metadata"]["generation"],
        "status": fleet.template.get("status", {}),
        "complete": fleet.is_complete,
        "total": len(fleet.members),
        "counts": {state: states[state] for state in State},
        "items": [
            {
                "namespace": member.known.subject.namespace,
                "name": member.known.subject.name,
                "state": member.state,
                "health": member.known.health or None,
                "revision": member.revision,
                "reason": member.reason or None,
                "message": member.message or None,
            }
            for member in fleet.members
        ],
    }


def as_lines(fleet: Fleet) -> Iterator[str]:
    yield from table([row for row in _overview(fleet) if row[1]])
    rows = [
        (one.known.subject.namespace, one.known.subject.name, one.state, one.reason, one.message)
        for one in fleet.members
        if one.needs_a_look
    ]
    if rows:
        yield ""
        yield from table([("NAMESPACE", "NAME", "STATE", "REASON", "MESSAGE"), *rows[:_ROWS_SHOWN]])
    if len(rows) > _ROWS_SHOWN:
        yield f"and {len(rows) - _ROWS_SHOWN} more, which -o json lists"


def _overview(fleet: Fleet) -> list[tuple[str, str]]:
    ref, status = ObjectRef.of(fleet.template), fleet.template.get("status", {})
    members, rollout = fleet.members, status.get("rollout")
    spread = counted(len({each.known.subject.namespace for each in members}), "namespace")
    revisions = sorted(each.revision for each in members if each.revision)
    partial = f"You may not list instances in all namespaces, so these are only {ref.namespace}'s."
    return [
        ("Name:", ref.name),
        ("Namespace:", ref.namespace),
        ("Phase:", f"{status['phase']} ({status.get('reason')})" if "phase" in status else ""),
        ("Problem:", status.get("message", "") if status.get("phase") != "Valid" else ""),
        ("Sync:", status.get("syncMode", "")),
        (
            "Rollout:",
            f"revision {rollout.get('revision')}, {rollout.get('phase')}" if rollout else "",
        ),
        ("Instances:", f"{len(members)} in {spread}" if members else "0"),
        ("States:", _tally(each.state for each in members)),
        ("Health:", _tally(sorted(each.known.health or "Unknown" for each in members))),
        ("Revisions:", _tally(f"on {number}" for number in revisions)),
        ("Note:", "" if fleet.is_complete else partial),
    ]


def _tally(words: Iterable[str]) -> str:
    return ", ".join(f"{count} {word}" for word, count in Counter(words).items())


def _member(raw: Json, template: KnownTemplate) -> Member:
    known = KnownInstance.of(raw)
    state, about = _state(raw, known, template), ConditionType.READY
    if state == State.SUSPENDED:
        about = ConditionType.SYNCED
    elif state in (State.READY, State.FROZEN) and known.health in _UNHEALTHY:
        about = ConditionType.HEALTHY
    reason, message = (condition_of(raw, about, part) or "" for part in ("reason", "message"))
    if state == State.PENDING:
        reason, message = "", "No pass has reported on the last change yet."
    elif state == State.DELETING and known.phase == "Ready":
        reason, message = "", "Its deletion has begun."
    elif state == State.SUSPENDED and reason != Reason.SUSPENDED:
        reason = message = ""
    return Member(known, state, at(raw, "status", "appliedRevision"), reason, message)


def _state(raw: Json, known: KnownInstance, template: KnownTemplate) -> State:
    if known.deleting:
        return State.DELETING
    if raw["spec"].get("suspend"):
        return State.SUSPENDED
    if known.unhandled_since(template) is not None or not known.phase:
        return State.PENDING
    if known.phase != "Ready":
        return State.FAILED if known.phase == "Failed" else State.WAITING
    return State.FROZEN if known.synced == Reason.FROZEN else State.READY
