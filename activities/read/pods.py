"""Reads the Pods of a workload that is in trouble or on trial. A sound one costs no request."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from activities.runtime.failure import is_outage
from crds.base import Json, LabelSelector
from crds.conditions import Reason
from crds.raw import at
from crds.refs import DEPLOYMENT, JOB, POD, ObjectRef
from kube.client import Client, Selection
from kube.errors import KubeError
from objects.health import Trouble, unsettled
from objects.workloads import WITH_PODS, Pods
from rendering.selectors import selector_string

_RETRY_OUTAGE, _RETRY_REFUSAL = 5, 60


@dataclass(frozen=True)
class PodFindings:
    trouble: Trouble = None
    """This takes the place of what the workload's own status says."""
    next_look_in: float | None = None
    soaks_until: float | None = None
    blocking: Sequence[Json] = ()
    """These Pods keep a StatefulSet from being updated."""


async def examine_pods(kube: Client, live: Json, known: Trouble, soak: float) -> PodFindings:
    """`known` keeps the object from its gate. Without that, its Pods must have run for `soak`."""
    if not (known or (soak and _kind(live) != JOB)):
        return PodFindings()
    try:
        pods, now = await _read(kube, live), time.time()
    except KubeError as error:
        reason, text = known or (Reason.PROGRESSING, "is on trial")
        retry_in = _RETRY_OUTAGE if is_outage(error) else _RETRY_REFUSAL
        return PodFindings((reason, f"{text}, and its Pods can't be read: {error}"), retry_in)
    # The workload's status lags behind its Pods, so they may show trouble that it does not.
    trouble = pods.trouble(now)
    if trouble or known:
        # Until a Pod has failed, the workload's own counts and verdict still tell something.
        if known and trouble and trouble[0] != Reason.DEGRADED and _kind(live) != POD:
            trouble = known[0], f"{known[1]}, and {trouble[1]}"
        return PodFindings(trouble, pods.next_look_in(now), blocking=pods.blocking_the_update(now))
    ends_at = pods.steady_since + soak + 1  # A timestamp is rounded down to a second.
    return PodFindings(None, ends_at - now, ends_at) if ends_at > now else PodFindings()


def _kind(live: Json) -> tuple[str, str]:
    return ObjectRef.of(live).group_kind


def has_pods_to_read(live: Json) -> bool:
    """A controller that has yet to see the workload will report when it does."""
    if unsettled(live):
        return False
    if _kind(live) == JOB:
        return bool(at(live, "status", "active"))
    is_seen = _kind(live) in WITH_PODS and at(live, "status", "observedGeneration")
    return bool(is_seen or _kind(live) == POD)


async def _read(kube: Client, workload: Json) -> Pods:
    if _kind(workload) == POD:
        return Pods.among(workload, (), ())
    namespace = workload["metadata"]["namespace"]
    labels = selector_string(LabelSelector.model_validate(workload["spec"]["selector"]))
    pods, sets = await kube.list(Selection("v1", "Pod", namespace, labels)), []
    if pods and _kind(workload) == DEPLOYMENT:
        selection = Selection("apps/v1", "ReplicaSet", namespace, labels, metadata_only=True)
        sets = await kube.list(selection)
    return Pods.among(workload, pods, sets)
