"""What a tenant with the documented roles can find out, and what protects an instance."""

import pytest
import yaml

from template_operator.instance_policies import NAME_PREFIX
from tests.cluster.support import RBAC, uid
from tests.support.chart import rendered
from tests.support.cluster import ApiError, condition
from tests.support.manifests import GROUP, config_map, instance, manifest, secret, template

pytestmark = pytest.mark.usefixtures("operator", "chart_role")

SETTINGS = config_map("text-of-the-template", data={"size": "{{ .parameters.size }}"})
PARAMETERS = [
    {"name": "size", "value": "small", "enum": ["small", "large"], "description": "How\nbig."},
    {"name": "owner", "required": True, "value": "ignored-default"},
    {"name": "fixed", "value": "hidden-value", "disableOverride": True},
    {
        "name": "token",
        "valueFrom": {"secretKeyRef": {"name": "hidden-source", "key": "token"}},
        "defaultValue": "hidden-fallback",
    },
]
FIELDS = [{"name": "size", "jsonPath": "{.data.size}"}]
OUTPUTS = [{"name": "o", "fromAll": {"apiVersion": "v1", "kind": "ConfigMap"}, "fields": FIELDS}]


@pytest.fixture
def login(stack, cluster, namespace, tmp_path):
    """The kubeconfig of a token with `edit` in the namespace, as the chart extends that role."""
    settings = "rbac.aggregate.read=view", "rbac.aggregate.writeInstances=edit"
    found = rendered("ClusterRole", *settings)
    roles = [
        cluster.apply(r) for r in found if r["metadata"]["name"].endswith(("-read", "-instances"))
    ]
    cluster.apply(manifest("v1", "ServiceAccount", "tenant", namespace))
    binding = {
        "roleRef": {"kind": "ClusterRole", "name": "edit"},
        "subjects": [{"kind": "ServiceAccount", "name": "tenant", "namespace": namespace}],
    }
    cluster.apply(manifest(RBAC, "RoleBinding", "tenant", namespace, **binding))
    token, path = cluster.kubectl("create", "token", "tenant", "-n", namespace), tmp_path / "tenant"
    stack.control_plane.write_kubeconfig(path, {"token": token.strip()}, namespace)
    may = "auth", "can-i", "deletecollection", "templateinstances", f"--kubeconfig={path}"
    cluster.wait_for(lambda: cluster.kubectl(*may, check=False).returncode == 0)
    yield path
    for role in roles:
        cluster.delete(role)


def listings(cluster, published):
    return cluster.find("TemplateListing", uid(published))


def test_a_tenant_finds_fills_in_and_mends_an_instance(team, cluster, cli, login, namespace):
    def as_tenant(*arguments):
        return cli(*arguments, env={"KUBECONFIG": login, "TEMPORAL_ADDRESS": None})

    def kubectl(*arguments, stdin=""):
        return cluster.kubectl(*arguments, f"--kubeconfig={login}", stdin=stdin, check=False)

    def allowing(*names):
        return {"explicit": {"allow": {"literal": list(names)}}}

    published = team.publish(
        SETTINGS,
        description="A cache.\nWith a second line.",
        parameters=PARAMETERS,
        outputs=OUTPUTS,
        targetNamespaces=allowing(namespace, "hidden-neighbour"),
    )
    closed = template(namespace, "provider", SETTINGS, description="No.")
    closed = cluster.apply(closed | {"spec": closed["spec"] | {"targetNamespaces": allowing("x")}})
    for each in (published, closed):
        cluster.wait_reason(each, "Listed", "Published")

    listed = as_tenant("catalog").out
    assert f"platform/{namespace}   A cache.\n" in listed and "provider/" not in listed
    explained = as_tenant("explain", namespace).out
    assert 'Default: "small". One of: "small", "large".' in explained
    assert "Outputs: size" in explained and "fixed" not in explained
    assert "is open to namespace" in as_tenant("explain", f"provider/{namespace}").err

    text = as_tenant("new", namespace, "--name", "app").out
    assert "exactly one of value and valueFrom" in kubectl("apply", "-f-", stdin=text).stderr
    filled = text.replace("      value:\n", "      value: me\n")
    misspelt = filled.replace('# - {name: "size"', '- {name: "sise"')
    warning = "the Template takes no parameter sise; it takes size, owner, token"
    cluster.wait_for(
        lambda: warning in kubectl("apply", "--dry-run=server", "-f-", stdin=misspelt).stderr
    )
    assert kubectl("apply", "-f-", stdin=misspelt).returncode == 0
    app = cluster.wait_reason(team.get("TemplateInstance", "app"), "InvalidParameter")
    why = as_tenant("stuck").out
    assert "did you mean 'size'? It takes size, owner, token" in why and "Next: Correct" in why

    assert kubectl("apply", "-f-", stdin=filled).stderr == ""
    cluster.wait_ready(app)
    assert as_tenant("stuck").err == f"Nothing is stuck in namespace {namespace}.\n"

    public = kubectl("get", "templatelistings", "-o", "yaml").stdout
    assert [word for word in ("hidden", "ignored", "text-of") if word in public] == []
    for kind in ("templates", "templateinstances", "secrets", "controllerrevisions"):
        assert "Forbidden" in kubectl("get", kind, "-n", "platform").stderr
    assert "Forbidden" in kubectl("delete", "templatelisting", uid(published)).stderr
    cluster.delete(closed)


def test_kubectl_warns_of_the_parameters_of_a_template_in_the_same_namespace(cluster, namespace):
    cluster.apply(template("app", namespace, SETTINGS, parameters=PARAMETERS))
    wrong = yaml.safe_dump(instance("app", namespace, "app", {"fixed": "1"}))

    def warnings():
        return cluster.kubectl("apply", "--dry-run=server", "-f-", stdin=wrong, check=False).stderr

    said = cluster.wait_for(warnings)
    assert "takes no parameter fixed" in said and "requires the parameter owner" in said


def test_a_listing_lives_as_long_as_the_description(team, cluster, operator):
    published = team.publish(SETTINGS, parameters=PARAMETERS[:1], description="First.")
    first = cluster.wait_for(lambda: listings(cluster, published))
    cluster.delete(first)
    cluster.wait_for(lambda: uid(listings(cluster, published) or first) != uid(first))

    team.publish(SETTINGS, parameters=PARAMETERS[:1])
    cluster.wait_for(lambda: not listings(cluster, published))

    team.publish(SETTINGS, parameters=PARAMETERS[:1], description="Again.")
    cluster.wait_reason(published, "Listed", "Published")
    operator.stop()
    cluster.patch(published, {"metadata": {"finalizers": None}})
    cluster.delete(published)
    operator.start()
    cluster.wait_for(lambda: not listings(cluster, published))


def test_a_listing_shows_the_revision_that_a_new_instance_gets(team, cluster, cli, namespace):
    def publish(*names, description="A cache."):
        rollout = {"stages": [{"name": "all", "approval": True}], "minSoak": "0s"}
        parameters = [{"name": name, "value": "x"} for name in names]
        return team.publish(
            SETTINGS, parameters=parameters, rollout=rollout, description=description
        )

    def shown():
        spec = listings(cluster, published)["spec"]
        return [each["name"] for each in spec["parameters"]], spec["otherParameters"]

    published = publish("size")
    cluster.wait_ready(team.bind())
    cluster.wait_reason(published, "Complete", "RolledOut")
    reworded = cluster.wait_reason(publish("size", description="Other."), "Complete", "RolledOut")
    assert reworded["status"]["rollout"]["revision"] == 1

    cluster.wait_reason(publish("size", "zone"), "WaitingForApproval", "RolledOut")
    cluster.wait_for(lambda: shown() == (["size"], ["zone"]))
    assert cli("rollout", "approve", namespace, "-n", "platform").code == 0
    cluster.wait_for(lambda: shown() == (["size", "zone"], []))


def is_refused(cluster, app):
    path = "/apis/{}/namespaces/{namespace}/templateinstances/{name}"
    try:
        cluster.request("DELETE", path.format(app["apiVersion"], **app["metadata"]), dryRun="All")
    except ApiError as error:
        return "spec.deletionProtection" in str(error)
    return False


def test_the_api_server_refuses_to_delete_a_protected_instance(team, cluster, namespace):
    team.publish(config_map("settings"))
    app = cluster.wait_ready(team.bind(deletionProtection=True))
    cluster.wait_for(lambda: is_refused(cluster, app))

    with pytest.raises(ApiError, match="deletionProtection"):
        cluster.delete("TemplateInstance", None, namespace)

    team.remove(team.bind(deletionProtection=False))
    assert team.find("ConfigMap", "settings") is None


def test_without_the_policy_the_objects_stay_all_the_same(team, cluster, operator):
    team.publish(config_map("settings"))
    app = cluster.wait_ready(team.bind(deletionProtection=True))
    cluster.delete(
        cluster.wait_exists("ValidatingAdmissionPolicyBinding", f"{NAME_PREFIX}protection")
    )
    cluster.wait_for(lambda: not is_refused(cluster, app))

    cluster.delete(app)

    assert "deletionProtection" in team.fails(app, "DeletionBlocked")
    assert team.find("ConfigMap", "settings")
    team.bind(deletionProtection=False)
    cluster.wait_gone(app)
    operator.restart()
    cluster.wait_exists("ValidatingAdmissionPolicyBinding", f"{NAME_PREFIX}protection")


def test_a_parent_holds_a_protected_child_whatever_consent_there_is(team, cluster, cli, namespace):
    cluster.apply(template("leaf", namespace, secret("login", data={"a": "b"})))
    child = instance("child", namespace, "leaf", deletionProtection=True)
    child["metadata"]["annotations"] = {f"{GROUP}/deletion-policy": "Delete"}
    parent = team.run(config_map("own"), child)
    cluster.wait_ready(child := team.get("TemplateInstance", "child"))

    team.publish(config_map("own"))
    assert "deletionProtection" in team.fails(parent, "PruneHeld")
    assert cli("approve-prune", "app", "-n", namespace).code == 0
    assert "deletionProtection" in team.fails(parent, "DisposalFailed")
    cluster.delete(parent)
    assert "deletionProtection" in team.fails(parent, "DeletionBlocked")
    assert condition(cluster.get(child))["reason"] == "Reconciled"

    cluster.patch(child, {"spec": {"deletionProtection": False}})
    cluster.wait_gone(child)
    cluster.wait_gone(parent)
