"""`status set/NAME`: a set's counts, and the members that have failed or are leaving."""

from collections.abc import Iterator

from crds.base import Json
from crds.conditions import ConditionType, find_condition
from crds.instance_set import TemplateInstanceSetStatus
from crds.refs import template_ref_of
from template_operator.inspection.instances import Scope
from template_operator.inspection.sets import read_set, set_ref, status_of
from template_operator.terminal import table


async def read(scope: Scope, argument: str) -> Json:
    async with scope.connect() as (kube, namespace):
        return await read_set(kube, set_ref(namespace, argument))


def as_json(the_set: Json) -> Json:
    metadata = the_set["metadata"]
    shown = {key: metadata[key] for key in ("namespace", "name", "generation")}
    return shown | {"status": the_set.get("status", {})}


def as_lines(the_set: Json) -> Iterator[str]:
    status = status_of(the_set)
    yield from table([row for row in _overview(the_set, status) if row[1]])
    if status.failures:
        rows = [(each.instance, each.reason, each.message) for each in status.failures]
        yield from ("", *table([("FAILED", "REASON", "MESSAGE"), *rows]))
        yield from _unlisted(status.failed - len(rows))
    if status.departures:
        yield from ("", *departure_lines(status))


def departure_lines(status: TemplateInstanceSetStatus) -> Iterator[str]:
    rows = [(each.instance, each.until, each.held or "") for each in status.departures]
    yield from table([("LEAVING", "KEPT UNTIL", "HELD BECAUSE"), *rows])
    yield from _unlisted(status.leaving - len(rows))


def _overview(the_set: Json, status: TemplateInstanceSetStatus) -> list[tuple[str, str]]:
    metadata, rollout = the_set["metadata"], status.rollout
    template = template_ref_of(the_set | {"spec": the_set["spec"]["template"]["spec"]})
    ready = find_condition(status.conditions, ConditionType.READY)
    lock = find_condition(status.conditions, ConditionType.ENFORCEMENT_ACTIVE)
    counts = {"ready": status.ready, "failed": status.failed, "suspended": status.suspended}
    counts["pinned"] = status.pinned
    said = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    is_behind = status.observed_generation != metadata["generation"]
    return [
        ("Name:", metadata["name"]),
        ("Namespace:", metadata["namespace"]),
        ("Template:", f"{template.namespace}/{template.name}"),
        ("Ready:", f"{ready.status} ({ready.reason}). {ready.message}" if ready else "<unknown>"),
        ("Members:", f"{status.members} ({said})" if said else str(status.members)),
        ("Leaving:", str(status.leaving or "")),
        ("Rollout:", f"revision {rollout.revision}, {rollout.phase}" if rollout else ""),
        ("Unlocked:", lock.message if lock and lock.status == "False" else ""),
        ("Note:", "The operator has not reported on its latest change yet." * is_behind),
        ("Workflow:", status.workflow_id or ""),
    ]


def _unlisted(count: int) -> list[str]:
    return [f"and {count} more"] if count > 0 else []
