"""The chart as it comes: one pod with embedded Temporal, under exactly the chart's RBAC."""

import re

import pytest
import yaml

from template_operator.stack.loopback import answers, free_port
from tests.support.cluster import condition
from tests.support.manifests import EVERYWHERE, instance, manifest, template
from tests.support.pod import Pod
from tests.support.scenarios import SCENARIOS


@pytest.fixture(scope="module")
def pod(stack, cluster, release, tmp_path_factory):
    release.install(embedded={"port": free_port(), "uiPort": free_port()})
    with Pod(stack, cluster, release.pod("run"), tmp_path_factory.mktemp("pods")) as running:
        yield running


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_scenario(scenario, cluster, pod, tmp_path):
    scenario(cluster, tmp_path)
    assert "cannot " not in pod.process.log.read_text(), "RBAC refused something"


def test_the_declared_ports_serve_metrics_and_the_ui(pod, release):
    assert pod.answers("http", "/metrics")
    assert pod.answers("sdk-metrics", "/metrics")
    assert answers(release.values["embedded"]["uiPort"], "/")


def test_a_missing_permission_names_the_rule_that_mends_it(cluster, release, pod, namespace):
    policy = manifest("networking.k8s.io/v1", "NetworkPolicy", "closed", spec={"podSelector": {}})
    closed = cluster.apply(
        template("closed", release.namespace, policy, targetNamespaces=EVERYWHERE)
    )
    made = cluster.apply(instance("closed", namespace, closed))

    message = condition(cluster.wait_reason(made, "ApplyFailed"))["message"]
    assert "rbac.additionalRules" in message
    rule = yaml.safe_load(re.search(r"\{apiGroups: [^}]*\}", message)[0])
    assert (rule["apiGroups"], rule["resources"]) == (["networking.k8s.io"], ["networkpolicies"])

    release.install(rbac={"additionalRules": [rule]})
    cluster.wait_ready(made)
    cluster.delete(made)
    cluster.wait_gone(made)
    assert cluster.list("NetworkPolicy", namespace) == []


def test_built_in_roles_gain_only_what_is_opted_into(cluster, release, pod, namespace):
    rbac, roles = "rbac.authorization.k8s.io", ("view", "edit", "admin")
    for role in roles:
        binding = {
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": role},
            "subjects": [{"apiGroup": rbac, "kind": "User", "name": role}],
        }
        cluster.apply(manifest(f"{rbac}/v1", "RoleBinding", role, namespace, **binding))

    def who_may(verb, resource, subresource="", group="templates.v2.stakater.com"):
        what = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
        spec = {"resourceAttributes": what | {"namespace": namespace}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return [
            role
            for role in roles
            if cluster.request("POST", path, {"spec": spec | {"user": role}})["status"]["allowed"]
        ]

    cluster.wait_for(lambda: who_may("list", "pods", group="") == list(roles))
    assert who_may("list", "templateinstances") == []

    aggregate = {"read": "view", "writeInstances": "admin"}
    release.install(rbac=release.values.get("rbac", {}) | {"aggregate": aggregate})
    cluster.wait_for(lambda: who_may("list", "templateinstances") == list(roles))
    cluster.wait_for(lambda: who_may("create", "templateinstances") == ["admin"])
    assert who_may("get", "templates") == list(roles)
    assert who_may("create", "templates") == []
    assert who_may("create", "templateinstancesets") == ["admin"]
    assert who_may("patch", "templateinstances", "status") == []
