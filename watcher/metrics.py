"""The state of all instances as Prometheus metrics, worked out at each scrape."""

import heapq
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from crds.conditions import Reason
from watcher.known import (
    OVERDUE_SECONDS,
    SET_COUNTS,
    KnownInstance,
    KnownRollout,
    KnownSet,
    KnownTemplate,
)
from watcher.watcher import Watcher

MOST_GROUPS = 500
_OTHERS = "(other)"  # No object can have this name.
_UNKNOWN = "Unknown"  # Prometheus drops a label that is empty.


class WatcherMetrics(Collector):
    """Only the active watcher has any, so that sums over pods are right."""

    def __init__(self, watcher: Watcher, temporal_answers: Callable[[], bool]) -> None:
        self._watcher = watcher
        self._temporal_answers = temporal_answers

    def collect(self) -> Iterator[Metric]:
        instances = list(self._watcher.instances.known.values())
        yield _counts(
            "template_operator_instances",
            "Instances by phase and the reason of Ready.",
            ["phase", "reason"],
            ((each.phase, each.reason) for each in instances),
        )
        yield _counts(
            "template_operator_instance_health",
            "Instances by the reason of Healthy.",
            ["health"],
            ((each.health,) for each in instances),
        )
        yield counts_by(
            "template_operator_template_instances",
            ["template_namespace", "template_name"],
            ((tuple(each.template.split("/", 1)), each.phase, each.health) for each in instances),
        )
        yield counts_by(
            "template_operator_namespace_instances",
            ["instance_namespace"],
            (((each.subject.namespace,), each.phase, each.health) for each in instances),
        )
        yield GaugeMetricFamily(
            "template_operator_temporal_up", "1 if Temporal answers.", self._temporal_answers()
        )
        yield from _blocked_cleanups([each for each in instances if each.blocked])
        yield _rollouts(list(self._watcher.templates.known.values()))
        yield from _sets(list(self._watcher.sets))
        yield _unhandled(self._watcher.unhandled_changes())
        yield GaugeMetricFamily(
            "template_operator_signals_waiting",
            "Workflows that the watcher has yet to signal.",
            len(self._watcher.queue),
        )


def _counts(name: str, text: str, labels: list[str], states: Iterable[tuple[str, ...]]) -> Metric:
    family = GaugeMetricFamily(name, text, labels=labels)
    for state, count in Counter(states).items():
        family.add_metric([value or _UNKNOWN for value in state], count)
    return family


def counts_by(
    name: str, labels: list[str], states: Iterable[tuple[tuple[str, ...], str, str]]
) -> Metric:
    """Counts by group, phase and health. The groups with the most trouble keep their names."""
    listed = list(states)
    sizes = Counter(group for group, _, _ in listed)
    unwell = Counter(group for group, *state in listed if state != ["Ready", Reason.ALL_HEALTHY])
    named = set(heapq.nsmallest(MOST_GROUPS, sizes, lambda g: (-unwell[g], -sizes[g], g)))
    return _counts(
        name,
        "Instances by phase and the reason of Healthy.",
        [*labels, "phase", "health"],
        ((*(g if g in named else [_OTHERS] * len(g)), *state) for g, *state in listed),
    )


def _rollouts(templates: Iterable[KnownTemplate]) -> Metric:
    family = GaugeMetricFamily(
        "template_operator_rollout",
        "1 for each Template with a rollout, with its phase.",
        labels=["template_namespace", "template_name", "phase", "stalled", "approval"],
    )
    for each in templates:
        if rollout := each.rollout:
            family.add_metric((each.subject.namespace, each.subject.name, *_state_of(rollout)), 1)
    return family


def _state_of(rollout: KnownRollout) -> tuple[str, str, str]:
    return rollout.phase or _UNKNOWN, str(rollout.is_stalled).lower(), rollout.approval


def _sets(sets: list[KnownSet]) -> Iterator[Metric]:
    place = ["set_namespace", "set_name"]
    states = GaugeMetricFamily(
        "template_operator_set",
        "1 for each set, with the reason of Ready and the phase of its rollout, if it has one.",
        labels=[*place, "reason", "phase", "stalled", "approval"],
    )
    counts = GaugeMetricFamily(
        "template_operator_set_members",
        "The counts in each set's status.",
        labels=[*place, "count"],
    )
    for each in sets:
        name, rollout = (each.subject.namespace, each.subject.name), each.rollout
        state = _state_of(rollout) if rollout else ("", "false", "")
        states.add_metric((*name, each.reason or _UNKNOWN, *state), 1)
        for count, value in zip(SET_COUNTS, each.counts, strict=True):
            counts.add_metric((*name, count), value)
    yield from (states, counts)


def _unhandled(changes: Iterable[tuple[KnownInstance, float]]) -> Metric:
    ages = GaugeMetricFamily(
        "template_operator_unhandled_change_age_seconds",
        "How long a change of an instance or its Template has been waiting for a pass.",
        labels=["instance_namespace", "instance_name"],
    )
    for known, since in changes:
        if (age := time.time() - since) >= OVERDUE_SECONDS:
            ages.add_metric((known.subject.namespace, known.subject.name), age)
    return ages


def _blocked_cleanups(blocked: list[KnownInstance]) -> Iterator[Metric]:
    yield GaugeMetricFamily(
        "template_operator_blocked_cleanups", "Instances whose cleanup is blocked.", len(blocked)
    )
    ages = GaugeMetricFamily(
        "template_operator_blocked_cleanup_age_seconds",
        "How long an instance with a blocked cleanup has not been Ready.",
        # Prometheus sets `namespace` and `instance` itself, to those of the scraped pod.
        labels=["instance_namespace", "instance_name", "reason"],
    )
    for each in blocked:
        labels = (each.subject.namespace, each.subject.name, each.reason)
        ages.add_metric(labels, max(time.time() - each.since, 0))
    yield ages
