"""Explains one instance."""

import time
from collections.abc import Iterator, Sequence

from activities.store.instance import Instance
from crds.base import Json
from crds.conditions import ConditionType, find_condition
from crds.instance import RenderedResource, ResolvedParameter
from crds.times import seconds_at
from template_operator.inspection.progress import Progress
from template_operator.terminal import duration, table

_FINE_OBJECTS_SHOWN = 50


def as_json(instance: Instance, progress: Progress) -> Json:
    template = instance.template_ref
    return {
        "namespace": instance.subject.namespace,
        "name": instance.subject.name,
        "template": {"namespace": template.namespace, "name": template.name},
        "generation": instance.generation,
        "deleting": instance.deleting,
        "status": instance.raw.get("status", {}),
        "workflow": progress.to_json(),
    }


def as_lines(instance: Instance, progress: Progress) -> Iterator[str]:
    status = instance.status
    yield from table([row for row in _overview(instance, progress) if row[1]])
    yield from _section(
        "Conditions",
        ("TYPE", "STATUS", "REASON", "AGE", "MESSAGE"),
        [
            (each.type, each.status, each.reason, age(each.last_transition_time), each.message)
            for each in status.conditions
        ],
    )
    parameters = list(map(_parameter_row, status.resolved_parameters or []))
    yield from _section("Parameters", ("NAME", "VALUE", "NOTE"), parameters)
    yield from _objects(status.rendered_resources or [])
    outputs = [
        (field, key, value)
        for field, values in (status.outputs or {}).items()
        for key, value in values.items()
    ]
    yield from _section("Outputs", ("FIELD", "KEY", "VALUE"), outputs)


def age(timestamp: str | None) -> str:
    if timestamp is None:
        return ""
    return duration(time.time() - seconds_at(timestamp))


def _overview(instance: Instance, progress: Progress) -> list[tuple[str, str]]:
    template, status = instance.template_ref, instance.status
    ready = find_condition(status.conditions, ConditionType.READY)
    deleted_at = instance.raw["metadata"].get("deletionTimestamp")
    state = f" ({progress.state})" if progress.state else ""
    return [
        ("Name:", instance.subject.name),
        ("Namespace:", instance.subject.namespace),
        ("Template:", f"{template.namespace}/{template.name}"),
        ("Revision:", str(status.applied_revision or "")),
        ("Phase:", f"{status.phase} ({ready.reason})" if ready and status.phase else "<unknown>"),
        ("Problem:", ready.message if ready and ready.status == "False" else ""),
        ("Waiting:", ready.message if ready and ready.status == "Unknown" else ""),
        ("Deleting:", f"for {age(deleted_at)}" if deleted_at else ""),
        ("Note:", _lag(instance)),
        ("Workflow:", progress.workflow_id + state),
        ("Step:", progress.step or ""),
        ("Attempt:", str(progress.attempt or "")),
        (
            "Next retry:" if progress.attempt or status.phase == "Failed" else "Next look:",
            progress.next_retry or "",
        ),
        ("Link:", progress.url or ""),
    ]


def _lag(instance: Instance) -> str:
    observed = instance.status.observed_generation
    if observed == instance.generation:
        return ""
    seen = "its latest change" if observed else "it"
    return f"The operator has not reported on {seen} yet. If that lasts, check that it is running."


def _parameter_row(parameter: ResolvedParameter) -> tuple[str, str, str]:
    value = "<not exposed>" if parameter.value is None else parameter.value
    if parameter.used_default:
        return parameter.name, value, f"defaultValue used: {parameter.fallback_reason}"
    return (
        parameter.name,
        value,
        f"from {', '.join(parameter.value_from)}" if parameter.value_from else "",
    )


def _objects(entries: list[RenderedResource]) -> Iterator[str]:
    failed = [entry for entry in entries if entry.status]
    fine = [entry for entry in entries if not entry.status]
    rows = [
        (str(entry.ref), _state(entry), entry.message or "")
        for entry in (*failed, *fine[:_FINE_OBJECTS_SHOWN])
    ]
    yield from _section("Objects", ("OBJECT", "STATE", "OBSTACLE"), rows)
    if len(fine) > _FINE_OBJECTS_SHOWN:
        yield f"  and {len(fine) - _FINE_OBJECTS_SHOWN} more, which -o json lists"


def _state(entry: RenderedResource) -> str:
    state = entry.status or entry.outcome or ("Applied" if entry.uid else "Pending")
    if entry.held:
        return f"Held ({entry.held.lower()})"
    if entry.hook:
        return f"{state} (hook)"
    return state if entry.wave is None else f"{state} (wave {entry.wave})"


def _section(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    return ["", f"{title}:", *table([header, *rows], indent="  ")] if rows else []
