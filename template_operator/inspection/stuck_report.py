"""What is stuck, one row for each obstacle."""

from collections.abc import Iterator

from crds.base import Json
from crds.names import SET_KIND
from crds.refs import ObjectRef
from template_operator.inspection.progress import Progress
from template_operator.inspection.status_report import age
from template_operator.inspection.stuck import Cause, Stuck
from template_operator.terminal import table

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
                "workflow": progress.to_json(),
            }
            for stuck, progress in tracked
        ]
    }


def as_lines(tracked: Tracked, *, with_namespace: bool) -> Iterator[str]:
    rows = [
        _row(stuck, progress, obstacle)
        for stuck, progress in tracked
        for obstacle in stuck.obstacles
    ]
    hidden = set() if with_namespace else {"NAMESPACE"}
    columns = [key for key in rows[0] if key not in hidden and any(row[key] for row in rows)]
    yield from table([columns, *([row[key] or "<none>" for key in columns] for row in rows)])
    yield ""
    # Apart from the rows, which links would make too wide to read.
    links = {
        str(stuck.subject): progress.url or progress.workflow_id for stuck, progress in tracked
    }
    yield from table([("INSTANCE", "WORKFLOW"), *links.items()])


def _row(stuck: Stuck, progress: Progress, obstacle: Cause) -> dict[str, str]:
    return {
        "NAMESPACE": stuck.subject.namespace,
        "INSTANCE": "set/" * (stuck.kind == SET_KIND) + stuck.subject.name,
        "REASON": stuck.reason,
        "AGE": age(stuck.since),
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
