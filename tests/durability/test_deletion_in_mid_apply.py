"""An instance is deleted while its objects are being written."""

import pytest

from tests.durability.held_apply import PATIENCE, begin_apply, hold_services, rendered_objects
from tests.support.manifests import GROUP, config_map
from tests.support.temporal_view import workflow_id


@pytest.fixture(autouse=True)
def _operator_behind_the_proxy(proxy, new_operator):
    new_operator("run", kubeconfig=proxy.kubeconfig)
    hold_services(proxy)


def wait_for_the_end(cluster, temporal, made):
    cluster.wait_gone(made, timeout=PATIENCE)
    cluster.wait_for(lambda: not temporal.is_running(workflow_id(made)), PATIENCE)


def test_nothing_is_created_after_finalization(cluster, proxy, temporal, namespace):
    made = [begin_apply(cluster, proxy, namespace, kind) for kind in ("regular", "local")]
    for each in made:
        cluster.delete(each)
    cluster.wait_for(lambda: signals(temporal, made[0], b"being deleted"))
    assert cluster.get(made[0])["metadata"]["finalizers"]

    proxy.heal()

    for each in made:
        wait_for_the_end(cluster, temporal, each)
        name = each["metadata"]["name"]
        own = [c.path for c in proxy.writes if f"/{namespace}/" in c.path and name in c.path]
        assert [path for path in own if "/templates/" not in path][-1].endswith(f"instances/{name}")
    assert any(call.path.endswith("/services/regular") for call in proxy.writes)
    assert rendered_objects(cluster, namespace) == []


def test_an_apply_that_outlives_its_instance_takes_its_objects_back(
    cluster, proxy, temporal, namespace
):
    keepsake = config_map("keepsake", annotations={f"{GROUP}/deletion-policy": "Orphan"})
    made = begin_apply(cluster, proxy, namespace, "regular", keepsake)
    cluster.delete(made)
    cluster.patch(made, {"metadata": {"finalizers": None}})
    assert cluster.find(made) is None
    assert rendered_objects(cluster, namespace)

    proxy.heal()

    wait_for_the_end(cluster, temporal, made)
    (released,) = rendered_objects(cluster, namespace)
    assert released["metadata"]["name"] == "keepsake"
    assert "labels" not in released["metadata"]


def signals(temporal, made, containing):
    received = temporal.events(workflow_id(made), "workflow_execution_signaled")
    return [each for each in received if containing in each.input.payloads[0].data]
