"""What a release was doing, this build carries on."""

from dataclasses import dataclass

import pytest

from tests.cluster.support import Workflows
from tests.support.cluster import Cluster, condition, inventory
from tests.support.manifests import config_map
from tests.support.temporal_view import TemporalView, workflow_id
from tests.upgrade.scenes import app_template, guard, is_undeletable, set_all, uids

pytestmark = [pytest.mark.cluster, pytest.mark.release_check, pytest.mark.timeout(600)]

# A blocked cleanup is retried at most a minute apart.
PATIENCE = 120


@dataclass
class Before:
    """What the release left."""

    instances: dict
    uids: dict
    first_runs: dict


@pytest.fixture(scope="module")
def before(dev):
    """The release leaves instances in every state."""
    cluster, temporal = Cluster(dev), TemporalView(dev)
    instances = set_all(cluster, temporal)
    ids = [workflow_id(each) for each in (*instances.values(), *cluster.list("Template"))]
    left = Before(instances, uids(cluster), {id_: temporal.first_run(id_) for id_ in ids})
    dev.upgrade()
    return left


@pytest.fixture
def assert_carried_on(dev, before, cluster, temporal):
    """The scene has the release's objects, but for those `gone`, and the release's workflows."""

    def check(scene, gone=()):
        def of_scene(found):
            return {key: uid for key, uid in found.items() if key[0] in (scene, None)}

        kept = {key: uid for key, uid in of_scene(before.uids).items() if key[1] not in gone}
        assert of_scene(uids(cluster)) == kept
        runs = {id_: run for id_, run in before.first_runs.items() if f"/{scene}/" in id_}
        assert len(runs) == 2
        assert {id_: temporal.first_run(id_) for id_ in runs} == runs
        assert temporal.failures() == []
        assert "Traceback" not in dev.operator_log()

    return check


def edition(cluster, scene):
    return cluster.get("ConfigMap", "settings", scene)["data"]["edition"]


def test_a_blocked_prune_ends_once_it_may(before, cluster, dev, assert_carried_on):
    made = before.instances["blocked"]
    assert condition(Workflows(dev, cluster).settle(made))["reason"] == "DisposalFailed"

    cluster.delete(guard("blocked"))

    assert ("ConfigMap", "guarded") not in inventory(cluster.wait_ready(made, PATIENCE))
    assert_carried_on("blocked", gone=["guarded"])


def test_a_blocked_deletion_ends_once_it_may(before, cluster, temporal, assert_carried_on):
    made = before.instances["deleting"]
    assert condition(cluster.get(made))["reason"] == "DeletionBlocked"
    assert_carried_on("deleting")

    cluster.delete(guard("deleting"))

    cluster.wait_gone(made, timeout=PATIENCE)
    cluster.wait_for(lambda: not temporal.is_running(workflow_id(made)))
    assert_carried_on("deleting", gone=["guarded"])


def test_a_frozen_instance_stays_frozen_and_still_cleans_up(
    before, cluster, dev, assert_carried_on
):
    made = before.instances["frozen"]

    live = Workflows(dev, cluster).settle(made)

    assert condition(live, "Synced")["reason"] == "Frozen"
    assert live["status"]["firstAppliedAt"] == made["status"]["firstAppliedAt"]
    assert edition(cluster, "frozen") == "first"
    assert_carried_on("frozen")

    cluster.delete(made)
    cluster.wait_gone(made)
    assert_carried_on("frozen", gone=["settings", "password", "guarded"])


def test_a_strict_instance_stays_locked_and_follows_its_template(
    before, cluster, dev, pytestconfig, assert_carried_on
):
    password = cluster.get("Secret", "password", "strict")["data"]
    assert is_undeletable(cluster, "settings", "strict")

    published = cluster.apply(app_template("strict", "second"))

    cluster.wait_ready(before.instances["strict"])
    cluster.wait_reason(published, "PolicyActive", "EnforcementActive")
    assert edition(cluster, "strict") == "second"
    assert is_undeletable(cluster, "settings", "strict")
    assert cluster.get("Secret", "password", "strict")["data"] == password
    assert dev.code_folders() == {str(pytestconfig.rootpath)}
    assert_carried_on("strict")


def test_a_polling_instance_gets_its_address_and_repairs_drift(before, cluster, assert_carried_on):
    made, balancer = before.instances["polling"], cluster.get("Service", "web", "polling")

    cluster.patch_status(balancer, {"loadBalancer": {"ingress": [{"ip": "198.51.100.24"}]}})
    cluster.patch(config_map("settings", "polling"), {"data": {"edition": "by hand"}})

    cluster.wait_until(made, lambda live: "198.51.100.24" in str(live["status"]["outputs"]))
    cluster.wait_for(lambda: edition(cluster, "polling") == "first")
    assert_carried_on("polling")
