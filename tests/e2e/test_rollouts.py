"""Rollouts with default settings, judged by what a real kubelet reports."""

import time

import pytest

from tests.e2e.node.stand_ins import SERVES
from tests.e2e.support import PATIENCE, container, workload

ROLLOUT = {"stages": [{"name": "canary", "count": 1}]}
FAULTS = {
    "missing": (container(image="e2e.invalid/missing:1"), "can't get the image"),
    "at once": (container("exit 3"), "keeps crashing in container main (exit code 3)"),
    "after 1 s": (container("sleep 1; exit 1"), "keeps crashing"),
    "after 10 s": (container("sleep 10; exit 1"), "keeps crashing"),
    "memory": (
        container("exec tail /dev/zero", resources={"limits": {"memory": "32Mi"}}),
        "keeps crashing",
    ),
}
SHORT = {("Deployment", "after 1 s"), ("StatefulSet", "at once")}


def start(team, kind, **spec):
    published = team.publish(workload(kind, container(), **spec), rollout=ROLLOUT)
    for app in [team.bind(name=name) for name in ("canary", "other")]:
        team.passes(app)
    return published


def ending(team, template):
    def has_ended(live):
        status = live["status"]["rollout"]
        return status["revision"] == 2 and status["phase"] in ("Complete", "RolledBack", "Rejected")

    return team.cluster.wait_until(template, has_ended, PATIENCE)["status"]["rollout"]


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        pytest.param(kind, fault, marks=[pytest.mark.short] * ((kind, fault) in SHORT))
        for fault in FAULTS
        for kind in ("Deployment", "StatefulSet")
    ],
)
def test_a_broken_revision_is_rolled_back_from_the_canary(team, kind, fault, record_property):
    published, (broken, cause) = start(team, kind), FAULTS[fault]
    [bystander] = team.pods("other")

    began = time.monotonic()
    team.publish(workload(kind, broken), rollout=ROLLOUT)
    status = ending(team, published)
    record_property("seconds", round(time.monotonic() - began))

    assert status["phase"] == "RolledBack"
    [failure] = status["failures"]
    assert (failure["instance"], failure["reason"]) == (f"{team.namespace}/canary", "Degraded")
    assert "has the Pod canary-" in failure["message"]
    assert cause in failure["message"]
    assert team.get(kind, "other")["metadata"]["generation"] == 1
    assert [pod["metadata"]["uid"] for pod in team.pods("other")] == [bystander["metadata"]["uid"]]
    [pod] = [each for each in team.pods("canary") if "deletionTimestamp" not in each["metadata"]]
    assert pod["spec"]["containers"][0]["command"][-1] == SERVES
    assert pod["status"]["containerStatuses"][0]["ready"]


@pytest.mark.timeout(400)
def test_a_revision_that_is_slow_to_start_goes_out(team):
    published = start(team, "Deployment")
    probe = {"exec": {"command": ["test", "-e", "/up"]}, "periodSeconds": 2}
    slow = container(f"sleep 70; touch /up; {SERVES}", readinessProbe=probe)

    team.publish(workload("Deployment", slow), rollout=ROLLOUT)

    team.cluster.wait_for(lambda: len(team.pods("other")) == 2, PATIENCE)
    assert ending(team, published)["phase"] == "Complete"


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_a_revision_that_is_being_scaled_goes_out(team, cluster, kind):
    published = start(team, kind)
    team.publish(workload(kind, container(f": new; {SERVES}")), rollout=ROLLOUT)

    for replicas in (3, 2, 4):
        cluster.wait_until(published, lambda live: live["status"]["rollout"]["phase"] == "Soaking")
        scaled = cluster.patch(team.get(kind, "canary"), {"spec": {"replicas": replicas}})
        cluster.wait_until(
            scaled, lambda live: live["status"]["readyReplicas"] == live["spec"]["replicas"]
        )

    assert ending(team, published)["phase"] == "Complete"
