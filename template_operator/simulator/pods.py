"""Gives the status that a kubelet would report for a Pod, going by its images' names alone."""

import time

from crds.base import Json
from crds.raw import at
from crds.times import seconds_at, timestamp

NODE = "simulated"
NODE_ADDRESS = "192.0.2.1"

_CRASHES_AFTER = 2
_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 10, 300


def changes_in(pod: Json) -> float | None:
    """Tells in how many seconds the Pod's next status is due, if it ever is."""
    status = pod.get("status", {})
    reported = status.get("containerStatuses", ())
    if status.get("phase") in ("Succeeded", "Failed"):
        return None
    if [each["image"] for each in reported] != [c["image"] for c in pod["spec"]["containers"]]:
        return 0
    if "broken" not in _images_of(pod):
        return None
    if started_at := at(reported[0], "state", "running", "startedAt"):
        return seconds_at(started_at) + _CRASHES_AFTER - time.time()
    if ended_at := at(reported[0], "lastState", "terminated", "finishedAt"):
        return seconds_at(ended_at) + _back_off(reported[0]["restartCount"]) - time.time()
    return None


def next_status(pod: Json, address: str) -> Json:
    spec, now = pod["spec"], timestamp()
    phase, container = _next_state(pod, now)
    is_ready = "running" in container["state"]
    holds = {"PodScheduled": True, "Initialized": True}
    holds |= {"ContainersReady": is_ready, "Ready": is_ready}
    common = {"imageID": "", "ready": is_ready, "started": is_ready, "restartCount": 0} | container
    return {
        "phase": phase,
        "hostIP": NODE_ADDRESS,
        "podIP": address,
        "podIPs": [{"ip": address}],
        "startTime": at(pod, "status", "startTime") or now,
        "conditions": [
            {"type": type_, "status": str(value), "lastTransitionTime": now}
            for type_, value in holds.items()
        ],
        "containerStatuses": [
            {"name": each["name"], "image": each["image"], **common} for each in spec["containers"]
        ],
    }


def _next_state(pod: Json, now: str) -> tuple[str, Json]:
    """Returns the Pod's phase, and the fields of each container's status."""
    images, policy = _images_of(pod), pod["spec"].get("restartPolicy", "Always")
    crash = {"terminated": {"exitCode": 1, "reason": "Error", "finishedAt": now}}
    running = {"state": {"running": {"startedAt": now}}}
    if "slow" in images:
        return "Pending", {"state": {"waiting": {"reason": "ContainerCreating"}}}
    if "broken" not in images:
        ended = {"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": now}}
        return ("Running", running) if policy == "Always" else ("Succeeded", {"state": ended})
    if policy == "Never":
        return "Failed", {"state": crash}
    last: Json = next(iter(at(pod, "status", "containerStatuses") or ()), {})
    restarts = last.get("restartCount", 0)
    if at(last, "state", "running"):
        waiting = {"waiting": {"reason": "CrashLoopBackOff"}}
        return "Running", {"state": waiting, "lastState": crash, "restartCount": restarts}
    if last.get("lastState"):
        return "Running", running | {"lastState": last["lastState"], "restartCount": restarts + 1}
    return "Running", running


def _back_off(restarts: int) -> float:
    """The first restart comes at once."""
    return min(_FIRST_BACK_OFF << (restarts - 1), _LONGEST_BACK_OFF) if restarts else 0


def _images_of(pod: Json) -> str:
    containers = (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])
    return " ".join(each["image"] for each in containers)
