"""Instances and objects as Stakater's operator leaves them."""

import pytest

from tests.cluster.support import INSTANCE_REF, Tenant, output, uid
from tests.support.cluster import condition, inventory
from tests.support.manifests import GROUP, config_map

OBJECT_FINALIZER = f"{GROUP}/template-instance-resource"
LONG_AGO = "2024-01-01T00:00:00Z"
NAMES = ("kept", "orphan", "hanging")


def leave_as_upstream(team, mode):
    cluster, here = team.cluster, team.namespace
    wanted = [config_map(name, data={"key": "newer"}) for name in ("kept", "hanging")]
    outputs = [output("one", "v1", "ConfigMap", {"key": "{.data.key}"}, "kept")]
    published = team.publish(*wanted, mode=mode, outputs=outputs)
    cluster.patch(published, {"metadata": {"finalizers": [f"{GROUP}/finalizer"]}})
    app = cluster.patch(team.bind(), {"metadata": {"finalizers": [f"{GROUP}/template-instance"]}})
    labels = {
        f"{GROUP}/instance": "app",
        f"{GROUP}/instance-name": "app",
        f"{GROUP}/instance-namespace": here,
        f"{GROUP}/instance-uid": uid(app),
    }
    objects = {}
    for name in NAMES:
        obj = config_map(
            name, here, {"key": "older"}, labels=labels, annotations={INSTANCE_REF: f"{here}/app"}
        )
        cluster.apply(obj, manager="template-operator")
        objects[name] = cluster.patch(obj, {"metadata": {"finalizers": [OBJECT_FINALIZER]}})
    cluster.delete(objects["hanging"])
    ready = {
        "type": "Ready",
        "status": "True",
        "reason": "Reconciled",
        "lastTransitionTime": LONG_AGO,
    }
    status = {
        "phase": "Ready",
        "observedGeneration": 1,
        "firstAppliedAt": LONG_AGO,
        "conditions": [ready],
        "trackedGVKs": ["/v1/ConfigMap"],
        "renderedResources": [
            {"apiVersion": "v1", "kind": "ConfigMap", "namespace": here, "name": name}
            for name in NAMES
        ],
    }
    return cluster.patch_status(app, status), objects


@pytest.fixture
def left_behind(cluster, new_namespace, new_operator):
    teams = {mode: Tenant(cluster, new_namespace()) for mode in ("off", "revert", "strict")}
    left = {mode: (team, *leave_as_upstream(team, mode)) for mode, team in teams.items()}
    new_operator()
    return left


def test_all_modes_are_taken_over_and_delete_cleanly(cluster, left_behind, workflows):
    for mode, (team, app, objects) in left_behind.items():
        expected = "older" if mode == "off" else "newer"
        cluster.wait_until(
            app, lambda live, key=expected: live["status"]["outputs"] == {"key": {"kept": key}}
        )
        live = workflows.settle(app)
        kept = team.get("ConfigMap", "kept")
        assert uid(kept) == uid(objects["kept"]) == inventory(live)["ConfigMap", "kept"]["uid"]
        assert kept["data"] == {"key": expected} and "finalizers" not in kept["metadata"]
        assert live["status"]["firstAppliedAt"] == condition(live)["lastTransitionTime"] == LONG_AGO
        if mode == "off":
            assert "apply" not in workflows.steps(app)
            assert team.find("ConfigMap", "orphan") and not team.find("ConfigMap", "hanging")
        else:
            assert not team.find("ConfigMap", "orphan")
            cluster.wait_until(objects["hanging"], lambda now: now["data"] == {"key": "newer"})
        team.remove(app)
        assert not any(team.find("ConfigMap", name) for name in NAMES)


def test_an_instance_that_was_hanging_in_deletion_finishes(cluster, namespace, new_operator):
    team = Tenant(cluster, namespace)
    app, _ = leave_as_upstream(team, "off")
    cluster.delete(app)
    new_operator()
    cluster.wait_gone(app)
    assert not any(team.find("ConfigMap", name) for name in NAMES)
