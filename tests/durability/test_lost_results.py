"""Work that only the status or the watcher knows of is finished all the same.

An attempt that Temporal has given up may still run and write the status. No workflow hears its
result. These tests write by hand what such an attempt leaves.
"""

import pytest

from crds.names import FIELD_MANAGER
from tests.cluster.support import Tenant
from tests.support.cluster import inventory
from tests.support.manifests import config_map

PATIENCE = 120


def create_late(team):
    marks = team.get("ConfigMap", "wanted")["metadata"]
    late = config_map("late", team.namespace, labels=marks["labels"])
    return team.cluster.apply(late, manager=FIELD_MANAGER)


@pytest.mark.parametrize("pending", ["prune", "a1b2c3"], ids=["named", "only listed"])
def test_an_orphan_without_a_prune_is_deleted(team, cluster, workflows, pending):
    app = team.run(config_map("wanted"))
    workflows.wait_idle(app)
    entry = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": team.namespace, "name": "late"}
    entries = [*app["status"]["renderedResources"], entry | {"pendingWrite": pending}]

    cluster.patch_status(app, {"renderedResources": entries})
    late = create_late(team)

    cluster.wait_gone(late)
    cluster.wait_until(app, lambda live: list(inventory(live)) == [("ConfigMap", "wanted")])


@pytest.mark.parametrize(
    ("phase", "holds", "reason"),
    [("Failed", "False", "ApplyFailed"), ("Progressing", "Unknown", "WaitingForWave")],
)
def test_a_failure_without_a_retry_and_a_wait_without_a_waiter_end(
    team, cluster, workflows, phase, holds, reason
):
    app = team.run(config_map("wanted"))
    workflows.wait_idle(app)
    conditions = [
        each | {"status": holds, "reason": reason} if each["type"] in ("Applied", "Ready") else each
        for each in app["status"]["conditions"]
    ]
    wait = {"since": app["status"]["firstAppliedAt"], "reason": reason, "wave": 0}
    status = {"phase": phase, "conditions": conditions, "wait": None if holds == "False" else wait}

    assert cluster.patch_status(app, status)["status"]["phase"] == phase

    assert "wait" not in cluster.wait_ready(app)["status"]


def test_a_late_object_outlasts_no_failed_search(cluster, proxy, new_operator, namespace):
    def is_search(call):
        is_list = call.path.endswith("/configmaps") and not call.is_watch
        return is_list and app["metadata"]["uid"] in call.request.query.get("labelSelector", "")

    new_operator(kubeconfig=proxy.kubeconfig)
    team = Tenant(cluster, namespace)
    app = team.run(config_map("wanted"))

    proxy.rule = lambda call: proxy.drop if is_search(call) else None
    late = create_late(team)

    assert "can't search" in team.fails(app, "ApplyFailed")
    proxy.heal()
    cluster.wait_gone(late, timeout=PATIENCE)
