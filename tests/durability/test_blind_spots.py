"""What the operator can't see for a while is neither missed nor taken to be gone."""

from contextlib import contextmanager

import pytest

from tests.cluster.support import open_to_tenants
from tests.support.cluster import condition, inventory
from tests.support.manifests import config_map, instance, manifest, template

PATIENCE = 120
GADGETS = "gadgets.example.com"


def from_config_map(name, **extra):
    return {"name": "size", "valueFrom": {"configMapKeyRef": {"name": name, "key": "key"}}, **extra}


def sized_template(name, namespace, *documents):
    return template(name, namespace, *documents, parameters=[{"name": "size", "value": "none"}])


def test_a_default_does_not_cover_an_unreachable_source(cluster, proxy, new_operator, namespace):
    new_operator("run", kubeconfig=proxy.kubeconfig)
    cluster.apply(config_map("source", namespace, {"key": "large"}))
    cluster.apply(sized_template("app", namespace, config_map("{{ .parameters.size }}")))
    parameters = [from_config_map("source", defaultValue="small")]
    made = cluster.apply(instance("app", namespace, "app", parameters=parameters))
    cluster.wait_ready(made, PATIENCE)
    rendered = cluster.get("ConfigMap", "large", namespace)

    proxy.rule = lambda call: proxy.drop if call.path.endswith("/configmaps/source") else None
    cluster.patch(made, {"metadata": {"annotations": {"look": "again"}}})

    failed = cluster.wait_reason(made, "ParameterResolutionFailed", timeout=PATIENCE)
    assert "can't reach the API server" in condition(failed)["message"]
    assert list(inventory(failed)) == [("ConfigMap", "large")]
    proxy.heal()
    cluster.wait_ready(made, PATIENCE)
    assert cluster.get(rendered) == rendered
    assert not any(call.path.endswith("/configmaps/small") for call in proxy.writes)


@pytest.fixture
def gadget(cluster):
    schema = {"openAPIV3Schema": {"type": "object"}}
    spec = {
        "group": GADGETS,
        "scope": "Namespaced",
        "names": {"kind": "Gadget", "plural": "gadgets"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    kind = ("apiextensions.k8s.io/v1", "CustomResourceDefinition")
    definition = cluster.apply(manifest(*kind, f"gadgets.{GADGETS}", spec=spec))
    cluster.wait_for(lambda: freshness(cluster) == "Current")
    open_to_tenants(cluster, GADGETS)
    yield manifest(f"{GADGETS}/v1", "Gadget", "{{ .instance.name }}")
    cluster.delete(definition)


def freshness(cluster):
    accept = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}
    groups = cluster.request("GET", "/apis", headers=accept)["items"]
    by_name = {group["metadata"]["name"]: group for group in groups}
    return by_name[GADGETS]["versions"][0]["freshness"]


@contextmanager
def gadgets_down(cluster, namespace):
    """Hands the group to a Service that does not exist. The objects stay in etcd."""
    api = cluster.wait_exists("APIService", f"v1.{GADGETS}")
    backend = {"service": {"namespace": namespace, "name": "absent"}}
    cluster.patch(api, {"metadata": {"labels": None}, "spec": backend})
    try:
        cluster.wait_for(lambda: freshness(cluster) == "Stale")
        yield
    finally:
        cluster.delete(api)  # The API server registers the CRD's own again.
        cluster.wait_for(lambda: freshness(cluster) == "Current", PATIENCE)


def test_nothing_counts_as_gone_while_its_api_is_down(cluster, operator, namespace, gadget):
    extra = config_map("{{ .instance.name }}")
    made = {}
    for name in ("keeps", "drops", "deleted"):
        cluster.apply(template(name, namespace, gadget, extra))
        made[name] = cluster.wait_ready(cluster.apply(instance(name, namespace, name)), PATIENCE)
    kept = cluster.get("Gadget", "keeps", namespace)
    operator.stop()  # So that it has never seen the kind.

    with gadgets_down(cluster, namespace):
        cluster.apply(template("keeps", namespace, gadget))
        cluster.apply(template("drops", namespace, extra))
        cluster.delete(made["deleted"])
        operator.start()
        reasons = {"keeps": "ApplyFailed", "drops": "DisposalFailed", "deleted": "DeletionBlocked"}
        for name, reason in reasons.items():
            live = cluster.wait_reason(made[name], reason, timeout=PATIENCE)
            assert ("Gadget", name) in inventory(live)
        assert cluster.find("ConfigMap", "keeps", namespace)

    cluster.wait_ready(made["keeps"], PATIENCE)
    cluster.wait_ready(made["drops"], PATIENCE)
    cluster.wait_gone(made["deleted"], timeout=PATIENCE)
    cluster.wait_gone("ConfigMap", "keeps", namespace)
    assert cluster.list("Gadget", namespace) == [kept]


@pytest.mark.early
def test_a_half_open_watch_is_noticed_within_a_minute(
    cluster, proxy, new_operator, namespace, workflows
):
    new_operator("run", "--sweep-interval", "3600", kubeconfig=proxy.kubeconfig)
    cluster.apply(template("app", namespace, config_map("settings")))
    app = cluster.wait_ready(cluster.apply(instance("app", namespace, "app")), PATIENCE)
    # No pass may be pending, which would revert the edit without any watch.
    cluster.delete("ConfigMap", "settings", namespace)
    cluster.wait_exists("ConfigMap", "settings", namespace)
    workflows.settle(app)

    cluster.wait_for(
        lambda: proxy.silence_watches() or any("configmaps" in each.path for each in proxy.silenced)
    )
    edited = cluster.patch(config_map("settings", namespace), {"data": {"key": "by hand"}})

    cluster.wait_until(edited, lambda live: live["data"] == {"key": "value"}, timeout=60)
