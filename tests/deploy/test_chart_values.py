"""What the chart renders, without a cluster."""

import tomllib
from pathlib import Path

import pytest
from temporalio.envconfig import ClientConfigProfile

from crds.definitions import definitions
from tests.support.chart import helm_template, rendered

ROOT = Path(__file__).parents[2]
OPENSHIFT = ["security.openshift.io/v1"]
OUR_IDS = {"runAsUser": 65532, "runAsGroup": 65532, "fsGroup": 65532}


def environment(deployment):
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    return {entry["name"]: entry.get("value") or entry["valueFrom"] for entry in container["env"]}


@pytest.mark.parametrize("helm", ["helm3", "helm4"])
def test_the_crds_are_current(helm):
    expected = {crd["metadata"]["name"]: crd["spec"] for crd in definitions()}
    found = rendered("CustomResourceDefinition", helm=helm)
    assert {crd["metadata"]["name"]: crd["spec"] for crd in found} == expected, "run `make crds`"


def test_the_default_image_tag_is_the_package_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    (deployment,) = rendered("Deployment")
    assert deployment["spec"]["template"]["spec"]["containers"][0]["image"] == f"operator:{version}"


def test_temporal_cloud_gets_tls_and_the_key_from_its_secret():
    settings = ("temporal.address=cloud.example:7233", "temporal.apiKey.secretName=cloud")
    watcher, worker = map(environment, rendered("Deployment", *settings))
    assert watcher | {"TEMPLATE_OPERATOR_MEMORY_LIMIT": "2Gi"} == worker
    assert worker["TEMPORAL_API_KEY"] == {"secretKeyRef": {"name": "cloud", "key": "api-key"}}
    variables = worker | {"TEMPORAL_API_KEY": "the key"}
    profile = ClientConfigProfile.load(disable_file=True, override_env_vars=variables)
    connect = profile.to_client_connect_config()
    assert (connect["target_host"], connect["api_key"]) == ("cloud.example:7233", "the key")
    assert connect["tls"]
    assert rendered("PersistentVolumeClaim", *settings) == []


@pytest.mark.parametrize(("given", "trusted"), [("{a,b}", "tools,a,b"), ("{a,*}", "*")])
def test_the_own_namespace_stays_trusted(given, trusted):
    (deployment,) = rendered("Deployment", f"trustedNamespaces={given}")
    assert environment(deployment)["TEMPLATE_OPERATOR_TRUSTED_NAMESPACES"] == trusted


@pytest.mark.parametrize(
    ("apis", "settings", "ids"),
    [
        ([], [], OUR_IDS),
        (OPENSHIFT, [], {}),
        (OPENSHIFT, ["podSecurityContext.runAsUser=1000680000"], {"runAsUser": 1000680000}),
        (OPENSHIFT, ["keepUserOnOpenShift=true"], OUR_IDS),
    ],
)
def test_openshift_assigns_the_user_unless_one_is_chosen(apis, settings, ids):
    always = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    deployments = rendered("Deployment", "temporal.address=temporal:7233", *settings, apis=apis)
    contexts = [each["spec"]["template"]["spec"]["securityContext"] for each in deployments]
    assert contexts == [always | ids] * 2


def own_role(*settings):
    """The operator's ClusterRole. The others have its name and a suffix."""
    return min(rendered("ClusterRole", *settings), key=lambda role: len(role["metadata"]["name"]))


def test_no_rule_has_a_wildcard_or_escalates():
    roles = rendered("ClusterRole") + rendered("Role")
    rules = [rule for role in roles for rule in role.get("rules", [])]
    words = {word for rule in rules for entries in rule.values() for word in entries}
    assert "templateinstances" in words
    assert not words & {"*", "bind", "escalate"}
    on_rbac = [rule["verbs"] for rule in rules if "rbac.authorization.k8s.io" in rule["apiGroups"]]
    assert on_rbac == [["list", "watch"]]


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("image.repository=", "image.repository is required"),
        ("temporal.adress=typo:7233", "adress"),
        ("temporal.tls.enabled=true", "need temporal.address"),
        ("rbac.aggregate.writeInstances=view", "writeInstances"),
        ("logFormat=xml", "logFormat"),
    ],
)
def test_a_mistake_in_the_values_is_named(setting, complaint):
    result = helm_template(setting)
    assert result.returncode != 0
    assert complaint in result.stderr


@pytest.mark.parametrize(("resource", "deletes"), [("statefulsets", True), ("daemonsets", False)])
def test_only_a_role_that_manages_stateful_sets_may_delete_pods(resource, deletes):
    rule = {"apiGroups": "apps", "resources": resource, "verbs": "patch"}
    settings = [f"rbac.additionalRules[0].{key}[0]={value}" for key, value in rule.items()]
    role = own_role(*settings)
    verbs = [
        verb for each in role["rules"] if each["resources"] == ["pods"] for verb in each["verbs"]
    ]
    assert verbs == ["list", *["delete"] * deletes]


@pytest.mark.parametrize(
    ("resource", "verb", "more", "lists_all"),
    [
        ("namespaces", "delete", [], True),
        ("*", "*", [], True),
        ("namespaces", "create", [], False),
        ("pods", "delete", [], False),
        ("namespaces", "delete", ["rbac.lookInsideNamespaces=false"], False),
    ],
)
def test_only_a_role_that_deletes_namespaces_may_list_every_kind(resource, verb, more, lists_all):
    rule = {"apiGroups": "*", "resources": resource, "verbs": verb}
    settings = [f"rbac.additionalRules[0].{key}[0]={value}" for key, value in rule.items()]
    role = own_role(*settings, *more)
    assert (
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]} in role["rules"]
    ) is lists_all
