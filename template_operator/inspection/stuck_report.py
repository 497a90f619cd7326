"""What is stuck, grouped by cause, with one row for each obstacle."""

from collections import defaultdict
from collections.abc import Iterator

from crds.base import Json
from crds.names import INSTANCE_KIND, SET_KIND, TEMPLATE_KIND
from crds.refs import ObjectRef
from template_operator.inspection.next_steps import advice_for, next_step
from template_operator.inspection.progress import Progress
from template_operator.inspection.status_report import age
from template_operator.inspection.stuck import Cause, Stuck
from template_operator.terminal import counted, table

_KINDS = {
    INSTANCE_KIND: ("instance", ""),
    SET_KIND: ("set", "set/"),
    TEMPLATE_KIND: ("Template", "tpl/"),
}
"""Each has its noun, and the prefix of its names."""
_SHOWN = 10

Tracked = list[tuple[Stuck, Progress]]


def as_json(tracked: Tracked) -> Json:
    return {
        "items": [
            {
                "kind": stuck.kind,
                "namespace": stuck.subject.namespace,
                "name": stuck.subject.name,
                "reason": stuck.reason,
                "since": stuck.since,
                "objects": list(map(_obstacle_json, stuck.obstacles)),
                "next": next_step(stuck),
                "workflow": progress.to_json(),
            }
            for stuck, progress in tracked
        ]
    }


def as_lines(tracked: Tracked, *, with_namespace: bool) -> Iterator[str]:
    groups: dict[tuple[str, str, str], Tracked] = defaultdict(list)
    for stuck, progress in tracked:
        groups[stuck.kind, stuck.reason, advice_for(stuck)].append((stuck, progress))
    for (kind, reason, _), group in groups.items():
        yield reason + (f": {counted(len(group), _KINDS[kind][0])}" if kind in _KINDS else "")
        yield from _table(group[:_SHOWN], with_namespace=with_namespace)
        if len(group) > _SHOWN:
            yield f"  and {len(group) - _SHOWN} more, which -o json lists"
        yield from (f"  Next: {next_step(group[0][0])}", "")
    # Apart from the rows, which links would make too wide to read.
    shown = (each for group in groups.values() for each in group[:_SHOWN] if each[0].workflow_id)
    if links := {
        (_name(s, f"{s.subject.namespace}/"), p.url or p.workflow_id): None for s, p in shown
    }:
        yield from table([("NAME", "WORKFLOW"), *links])


def _table(tracked: Tracked, *, with_namespace: bool) -> list[str]:
    rows = [
        _row(stuck, progress, obstacle)
        for stuck, progress in tracked
        for obstacle in stuck.obstacles
    ]
    hidden = set() if with_namespace else {"NAMESPACE"}
    columns = [key for key in rows[0] if key not in hidden and any(row[key] for row in rows)]
    return table([columns, *([row[key] or "<none>" for key in columns] for row in rows)], "  ")


def _name(stuck: Stuck, namespace: str = "") -> str:
    return _KINDS.get(stuck.kind, ("", ""))[1] + namespace + stuck.subject.name


def _row(stuck: Stuck, progress: Progress, obstacle: Cause) -> dict[str, str]:
    return {
        "NAMESPACE": stuck.subject.namespace,
        "NAME": _name(stuck),
        "AGE": age(stuck.since or None),
        "ATTEMPT": str(progress.attempt or ""),
        "RETRY": progress.next_retry or "",
        "OBJECT": str(obstacle.ref or ""),
        "OBSTACLE": obstacle.text or "<not recorded>",
    }


def _obstacle_json(obstacle: Cause) -> Json:
    return (ref_json(obstacle.ref) if obstacle.ref else {}) | {"obstacle": obstacle.text}


def ref_json(ref: ObjectRef) -> Json:
    return {
        "apiVersion": ref.api_version,
        "kind": ref.kind,
        "namespace": ref.namespace,
        "name": ref.name,
    }
