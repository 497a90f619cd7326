"""Tells why a Pod is not Ready, and how long it has run without a break.

Messages quote names, reasons and exit codes only. A kubelet's free text could hold a secret.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from crds.base import Json
from crds.raw import at
from crds.times import seconds_at
from objects.health import condition_of

# A sound program may crash once or twice while what it needs comes up.
_CRASHES_TO_A_LOOP = 3
_CRASH_IS_RECENT = 600  # The kubelet forgets its back-off after this many seconds, too.
_IMAGE_PATIENCE = 60
PATIENCE = 300
"""An autoscaler may need this many seconds for a new node, and a controller for a Secret."""

_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_STARTING = ("ContainerCreating", "PodInitializing", "CrashLoopBackOff")
_WORD = re.compile(r"[A-Za-z]{1,40}")


@dataclass(frozen=True)
class Cause:
    text: str
    """This goes on from the Pod's name, as in `can't be scheduled`."""
    since: float
    patience: float | None = None
    """The cause is a failure once it has lasted this many seconds. None stands for never."""

    def fails_in(self, now: float) -> float | None:
        return None if self.patience is None else self.since + self.patience - now

    def has_failed(self, now: float) -> bool:
        return self.patience == 0 or ((left := self.fails_in(now)) is not None and left <= 0)


def is_ready(pod: Json) -> bool:
    return bool(condition_of(pod, "Ready") == "True")


def cause_of(pod: Json, now: float) -> Cause:
    """Returns the gravest cause for a Pod that is not Ready."""
    # The wait for the main containers begins when the init containers have ended.
    since = _latest(pod, *(_changed_at(pod, type_) for type_ in ("Ready", "Initialized")))
    found = [Cause(text, since, patience) for text, patience in _causes(pod, now)]
    return min(found, key=lambda each: PATIENCE + 1 if each.patience is None else each.patience)


def steady_since(pod: Json) -> float:
    """Returns since when a Pod has been Ready with no restart, which may be too brief to show."""
    starts = [at(each, "state", "running", "startedAt") for each in _containers(pod)]
    return _latest(pod, _changed_at(pod, "Ready"), *starts)


def _changed_at(pod: Json, condition: str) -> str | None:
    changed_at: str | None = condition_of(pod, condition, "lastTransitionTime")
    return changed_at


def _latest(pod: Json, *timestamps: str | None) -> float:
    return seconds_at(max(filter(None, timestamps), default=pod["metadata"]["creationTimestamp"]))


def _causes(pod: Json, now: float) -> Iterator[tuple[str, float | None]]:
    if condition_of(pod, "PodScheduled", "reason") == "Unschedulable":
        yield "can't be scheduled", PATIENCE
    for container in _containers(pod):
        name, waiting = container["name"], at(container, "state", "waiting", "reason")
        if waiting in _NO_IMAGE:
            yield f"can't get the image of container {name} ({waiting})", _IMAGE_PATIENCE
        elif waiting and waiting not in _STARTING:
            yield f"can't start container {name} ({_word(waiting)})", PATIENCE
        if crashes := _crashes(pod, container, now):
            how = "keeps crashing" if crashes >= _CRASHES_TO_A_LOOP else "has crashed"
            text = f"{how} in container {name}{_last_exit(container)}"
            yield text, 0 if crashes >= _CRASHES_TO_A_LOOP else None
    yield "is not Ready" if at(pod, "status", "phase") == "Running" else "has not started", None


def _crashes(pod: Json, container: Json, now: float) -> int:
    """Counts the crashes of a container that is not ready, without those of long ago."""
    ended, is_down = _last_end(container), not at(container, "state", "running")
    is_done = ended.get("exitCode") == 0 and pod["spec"].get("restartPolicy", "Always") != "Always"
    is_backing_off = at(container, "state", "waiting", "reason") == "CrashLoopBackOff"
    if container.get("ready") or is_done or not (ended or is_backing_off):
        return 0
    ended_at = seconds_at(ended["finishedAt"]) if ended.get("finishedAt") else now
    # A container that the runtime could not even start has the epoch as its start.
    started_at = seconds_at(ended["startedAt"]) if ended.get("startedAt") else 0
    if not is_down and now - ended_at >= _CRASH_IS_RECENT:
        return 0
    if started_at and ended_at - started_at >= _CRASH_IS_RECENT:
        return 1
    return int(container.get("restartCount", 0)) + is_down


def _last_end(container: Json) -> Json:
    return at(container, "state", "terminated") or at(container, "lastState", "terminated") or {}


def _last_exit(container: Json) -> str:
    if not (ended := _last_end(container)):
        return ""
    is_plain = ended.get("reason") in (None, "Error", "Completed")
    return f" (exit code {ended['exitCode']})" if is_plain else f" ({_word(ended['reason'])})"


def _containers(pod: Json) -> list[Json]:
    lists = ("initContainerStatuses", "containerStatuses")
    return [container for name in lists for container in at(pod, "status", name) or ()]


def _word(reason: str) -> str:
    return reason if _WORD.fullmatch(reason) else "for an unknown reason"
