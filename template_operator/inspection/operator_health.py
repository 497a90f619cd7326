"""Reads from the watchers' Lease whether the operator works, so that it takes only the cluster."""

import time
from contextlib import suppress

from crds.base import Json
from crds.names import LEASE, PROBLEM_ANNOTATION
from crds.raw import at
from crds.refs import Subject
from crds.times import seconds_at, timestamp
from kube.client import Selection
from kube.errors import Forbidden
from objects.ownership import annotations_of
from template_operator import terminal
from template_operator.inspection.instances import Scope
from template_operator.inspection.stuck import OPERATOR, Cause, Stuck

NO_WATCHER, TEMPORAL_DOWN = "NoActiveWatcher", "TemporalUnavailable"
_SILENT_SECONDS = 60  # This leaves room for a user's clock that is a little off.


async def operator_trouble(scope: Scope) -> list[Stuck]:
    async with scope.connect() as (kube, _):
        with suppress(Forbidden):
            listed = await kube.list(Selection("coordination.k8s.io/v1", "Lease"))
            return _trouble([each for each in listed if each["metadata"]["name"] == LEASE])
    terminal.tell("note: you may not list Leases, so the operator itself is not checked")
    return []


def _trouble(leases: list[Json]) -> list[Stuck]:
    """A Lease that an earlier installation has left does not count beside a live one."""
    live = [each for each in leases if at(each, "spec", "holderIdentity") and _is_fresh(each)]
    if not live:
        last = max(leases, key=_renewed_at, default=None)
        text = "no watcher holds the Lease, so changes go unseen"
        return [_stuck(last, NO_WATCHER, timestamp(_renewed_at(last) if last else None), text)]
    said = (
        (each, annotations_of(each).get(PROBLEM_ANNOTATION, "").partition(" ")) for each in live
    )
    return [_stuck(lease, TEMPORAL_DOWN, since, text) for lease, (since, _, text) in said if text]


def _renewed_at(lease: Json) -> float:
    return seconds_at(at(lease, "spec", "renewTime") or lease["metadata"]["creationTimestamp"])


def _is_fresh(lease: Json) -> bool:
    return time.time() - _renewed_at(lease) < _SILENT_SECONDS


def _stuck(lease: Json | None, reason: str, since: str, text: str) -> Stuck:
    subject = Subject(lease["metadata"]["namespace"] if lease else "", LEASE, "")
    return Stuck(subject, reason, since, [Cause(None, text)], OPERATOR)
