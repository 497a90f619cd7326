"""The status that a kubelet would report for a Pod, going by its images' names alone."""

from activities.store.conditions import timestamp
from crds.base import Json

NODE = "simulated"
NODE_ADDRESS = "192.0.2.1"

# More than a Job's default backoffLimit, so that one which restarts its container fails too.
_RESTARTS = 10


def pod_status(pod: Json, address: str) -> Json:
    spec, now = pod["spec"], timestamp()
    images = " ".join(
        each["image"] for each in (*spec.get("initContainers", ()), *spec["containers"])
    )
    policy, restarts = spec.get("restartPolicy", "Always"), 0
    state: Json
    if "slow" in images:
        phase, state = "Pending", {"waiting": {"reason": "ContainerCreating"}}
    elif "broken" in images and policy == "Never":
        phase, state = (
            "Failed",
            {"terminated": {"exitCode": 1, "reason": "Error", "finishedAt": now}},
        )
    elif "broken" in images:
        phase, state, restarts = "Running", {"waiting": {"reason": "CrashLoopBackOff"}}, _RESTARTS
    elif policy == "Always":
        phase, state = "Running", {"running": {"startedAt": now}}
    else:
        phase, state = (
            "Succeeded",
            {"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": now}},
        )
    is_ready = "running" in state
    holds = {
        "PodScheduled": True,
        "Initialized": True,
        "ContainersReady": is_ready,
        "Ready": is_ready,
    }
    common = {
        "imageID": "",
        "ready": is_ready,
        "started": is_ready,
        "restartCount": restarts,
        "state": state,
    }
    return {
        "phase": phase,
        "hostIP": NODE_ADDRESS,
        "podIP": address,
        "podIPs": [{"ip": address}],
        "startTime": now,
        "conditions": [
            {"type": type_, "status": str(value), "lastTransitionTime": now}
            for type_, value in holds.items()
        ],
        "containerStatuses": [
            {"name": each["name"], "image": each["image"], **common} for each in spec["containers"]
        ],
    }


def is_reported(pod: Json) -> bool:
    """Whether its status is final, or is that of its present images."""
    status = pod.get("status", {})
    reported = [each["image"] for each in status.get("containerStatuses", ())]
    is_current = reported == [each["image"] for each in pod["spec"]["containers"]]
    return is_current or status.get("phase") in ("Succeeded", "Failed")
