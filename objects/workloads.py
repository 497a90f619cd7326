"""Judges a workload by its Pods, which tell the cause where its own status has only counts."""

from collections.abc import Sequence
from dataclasses import dataclass

from crds.base import Json
from crds.conditions import Reason
from crds.raw import at
from crds.refs import DAEMON_SET, DEPLOYMENT, JOB, POD, REPLICA_SET, STATEFUL_SET, ObjectRef
from crds.times import seconds_at
from objects.health import Trouble, condition_of, updates_on_delete
from objects.jobs import outcome_of
from objects.ownership import annotations_of, is_terminating, labels_of
from objects.pods import PATIENCE, Cause, cause_of, is_ready, steady_since

WITH_PODS = (DEPLOYMENT, STATEFUL_SET, DAEMON_SET, REPLICA_SET, JOB)

# No event tells of a Pod, so one that is not Ready is read again after half of its wait so far.
_SOONEST_LOOK, _LATEST_LOOK = 5, 600
_REVISION = "controller-revision-hash"
_REFUSALS = {
    "exceeded quota": "a quota is used up",
    "failed quota": "a quota needs their requests or limits",
    "violates PodSecurity": "the namespace's Pod security forbids them",
    "service account": "their ServiceAccount is missing",
}


@dataclass(frozen=True)
class Pods:
    """Holds those Pods of a workload that have neither ended nor are being deleted."""

    workload: Json
    current: Sequence[Json]
    superseded: Sequence[Json]

    @classmethod
    def among(cls, workload: Json, listed: Sequence[Json], replica_sets: Sequence[Json]) -> "Pods":
        """Both lists may have the objects of other workloads, whose labels are alike."""
        own_sets = _controlled_by([workload], replica_sets)
        is_pod = ObjectRef.of(workload).group_kind == POD
        own = [workload] if is_pod else _controlled_by([workload, *own_sets], listed)
        living = [pod for pod in own if not (is_terminating(pod) or outcome_of(pod))]
        current = _of_latest_revision(workload, living, own_sets)
        names = {pod["metadata"]["name"] for pod in current}
        return cls(workload, current, [p for p in living if p["metadata"]["name"] not in names])

    @property
    def steady_since(self) -> float:
        return max(map(steady_since, self.current), default=0)

    def trouble(self, now: float) -> Trouble:
        """Only a Pod of the latest revision can make a workload Degraded, as a fix may be due."""
        causes = self._current_causes(now)
        # A Job's own backoffLimit says when its Pods have failed too often.
        is_job = ObjectRef.of(self.workload).group_kind == JOB
        for text, cause in causes:
            if cause.has_failed(now) and not (is_job and cause.patience == 0):
                return Reason.DEGRADED, text
        if causes:
            return Reason.PROGRESSING, causes[0][0]
        if pod := next(iter(_unready(self.superseded)), None):
            text = _naming(pod, cause_of(pod, now))
            return Reason.PROGRESSING, f"{text}; that Pod is of an earlier revision"
        return None

    def next_look_in(self, now: float) -> float | None:
        """Tells when the verdict may have changed, although the workload's status has not."""
        causes = [cause for _, cause in self._current_causes(now) if not cause.has_failed(now)]
        causes += [cause_of(pod, now) for pod in _unready(self.superseded)]
        waits = [min(max((now - c.since) / 2, _SOONEST_LOOK), _LATEST_LOOK) for c in causes]
        waits += [
            left for cause in causes if (left := cause.fails_in(now) or 0) > 0 and cause.patience
        ]
        return min(waits, default=None)

    def blocking_the_update(self, now: float) -> list[Json]:
        """Returns the Pods that a StatefulSet's controller waits for, and would never replace.

        One of the last sound revision may be down for a moment only. It stays unless it has
        failed, or has been down for long while the new revision gives no reason for doubt.
        """
        if ObjectRef.of(self.workload).group_kind != STATEFUL_SET:
            return []
        last_sound, blocking = at(self.workload, "status", "currentRevision"), []
        for pod in _unready(self.superseded):
            cause = cause_of(pod, now)
            is_overdue = now - cause.since >= PATIENCE and not _unready(self.current)
            if labels_of(pod).get(_REVISION) != last_sound or cause.has_failed(now) or is_overdue:
                blocking.append(pod)
        return blocking

    def _current_causes(self, now: float) -> list[tuple[str, Cause]]:
        """Returns each with its wording, and first those that will turn into a failure."""
        causes = [(pod, cause_of(pod, now)) for pod in _unready(self.current)]
        is_pod = ObjectRef.of(self.workload).group_kind == POD
        worded = [(c.text if is_pod else _naming(pod, c), c) for pod, c in causes]
        if refusal := _refusal_of_pods(self.workload):
            worded.append((refusal.text, refusal))
        return sorted(worded, key=lambda each: each[1].patience is None)


def may_run_pods(obj: Json) -> bool:
    kind = ObjectRef.of(obj).group_kind
    return kind in (*WITH_PODS, ("batch", "CronJob")) and not (kind == JOB and outcome_of(obj))


def grace_period_of(workload: Json) -> int:
    spec = at(workload, "spec", "jobTemplate", "spec") or workload.get("spec")
    return int(at(spec, "template", "spec", "terminationGracePeriodSeconds") or 0)


def _of_latest_revision(workload: Json, pods: list[Json], sets: list[Json]) -> list[Json]:
    """A Pod that its controller is not meant to replace counts as one of the latest revision."""
    kind = ObjectRef.of(workload).group_kind
    if kind == DEPLOYMENT:
        number = "deployment.kubernetes.io/revision"
        by_age = sorted(sets, key=lambda each: int(annotations_of(each).get(number, 0)))
        return _controlled_by(by_age[-1:], pods)
    if kind == STATEFUL_SET and not updates_on_delete(workload):
        latest = at(workload, "status", "updateRevision")
        partition = at(workload, "spec", "updateStrategy", "rollingUpdate", "partition") or 0
        first = partition + (at(workload, "spec", "ordinals", "start") or 0)
        return [
            p for p in pods if latest in (None, labels_of(p).get(_REVISION)) or _ordinal(p) < first
        ]
    if kind == DAEMON_SET and not updates_on_delete(workload):
        latest = annotations_of(workload).get("deprecated.daemonset.template.generation")
        return [pod for pod in pods if labels_of(pod).get("pod-template-generation") == latest]
    return pods


def _ordinal(pod: Json) -> int:
    end = pod["metadata"]["name"].rpartition("-")[2]
    return int(end) if end.isdecimal() else -1


def _refusal_of_pods(workload: Json) -> Cause | None:
    if condition_of(workload, "ReplicaFailure") != "True":
        return None
    message = condition_of(workload, "ReplicaFailure", "message") or ""
    why = next((why for clue, why in _REFUSALS.items() if clue in message), "see its conditions")
    since = condition_of(workload, "ReplicaFailure", "lastTransitionTime")
    began_at = seconds_at(since or workload["metadata"]["creationTimestamp"])
    return Cause(f"can't create its Pods: {why}", began_at, PATIENCE)


def _controlled_by(owners: Sequence[Json], objects: Sequence[Json]) -> list[Json]:
    uids = {owner["metadata"]["uid"] for owner in owners}

    def is_controlled(obj: Json) -> bool:
        references = obj["metadata"].get("ownerReferences", ())
        return any(each.get("controller") and each["uid"] in uids for each in references)

    return list(filter(is_controlled, objects))


def _unready(pods: Sequence[Json]) -> list[Json]:
    return [pod for pod in pods if not is_ready(pod)]


def _naming(pod: Json, cause: Cause) -> str:
    return f"has the Pod {pod['metadata']['name']}, which {cause.text}"
