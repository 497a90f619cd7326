"""The state of all instances as Prometheus metrics, worked out at each scrape."""

import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from watcher.watcher import Watcher


class WatcherMetrics(Collector):
    """Only the active watcher has any, so that sums over pods are right."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    def collect(self) -> Iterator[Metric]:
        instances = list(self._watcher.instances.known.values())
        by_state = GaugeMetricFamily(
            "template_operator_instances",
            "Instances by phase and the reason of Ready.",
            labels=["phase", "reason"],
        )
        for state, count in Counter((each.phase, each.reason) for each in instances).items():
            by_state.add_metric(state, count)
        yield by_state

        blocked = [each for each in instances if each.blocked]
        yield GaugeMetricFamily(
            "template_operator_blocked_cleanups",
            "Instances whose cleanup is blocked.",
            len(blocked),
        )
        ages = GaugeMetricFamily(
            "template_operator_blocked_cleanup_age_seconds",
            "How long an instance with a blocked cleanup has not been Ready.",
            labels=["instance_namespace", "instance_name", "reason"],
        )
        for each in blocked:
            labels = (each.subject.namespace, each.subject.name, each.reason)
            ages.add_metric(labels, time.time() - each.since)
        yield ages

        yield GaugeMetricFamily(
            "template_operator_signals_waiting",
            "Workflows that the watcher has yet to signal.",
            len(self._watcher.outbox),
        )
