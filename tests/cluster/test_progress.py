"""A change of one object's status costs no read of the healthy objects of other kinds."""

import pytest

from tests.cluster.support import Tenant, checkpoint
from tests.support.cluster import condition
from tests.support.manifests import config_map, manifest, secret

WATCHED = {f"objects /v1/{kind}" for kind in ("ConfigMap", "Secret", "PersistentVolumeClaim")}
CLAIM = manifest(
    "v1",
    "PersistentVolumeClaim",
    "data",
    spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}},
)


@pytest.fixture
def team(cluster, proxy, new_operator, namespace):
    new_operator("run", "--sweep-interval", "3600", kubeconfig=proxy.kubeconfig)
    return Tenant(cluster, namespace)


def test_health_follows_from_the_kinds_that_changed_or_were_unhealthy(
    cluster, proxy, team, workflows
):
    def health_after(change, text):
        workflows.wait_idle(app)
        calls.clear()
        change()
        cluster.wait_until(app, lambda live: text in str(condition(live, "Healthy")))
        paths = (each.path for each in calls if each.method == "GET")
        return {path.split("/")[-2] for path in paths if f"/{team.namespace}/" in path}

    def claim_is(phase):
        return lambda: cluster.patch_status(team.get(CLAIM["kind"], "data"), {"phase": phase})

    def annotate():
        cluster.patch(team.get("ConfigMap", "a"), {"metadata": {"annotations": {"a": "b"}}})
        cluster.wait_for(lambda: any(each.path.endswith("/configmaps/a") for each in calls))

    calls = []
    app = team.run(config_map("a"), secret("b"), CLAIM)
    cluster.wait_for(lambda: checkpoint(cluster)["positions"].keys() >= WATCHED)
    cluster.wait_until(app, lambda live: condition(live, "Healthy")["message"].endswith("bound"))
    workflows.settle(app)
    proxy.rule = calls.append

    assert "persistentvolumeclaims" in health_after(annotate, "is not bound")
    only_the_claim = {"templateinstances", "persistentvolumeclaims"}
    assert health_after(claim_is("Bound"), "AllHealthy") == only_the_claim
    assert health_after(claim_is("Lost"), "is not bound") == only_the_claim
