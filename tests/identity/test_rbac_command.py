"""What `template-operator rbac` prints is enough, and no more."""

import pytest
import yaml

from tests.cluster.support import KEEP, RBAC, rule, widget, widget_definition
from tests.identity.support import AS_DEPLOYER, quota, role_binding, user_of
from tests.support.manifests import config_map, deployment, instance, manifest, template

OWNED = ["get", "list", "create", "patch", "delete"]


@pytest.fixture
def rbac(bare_cli, tmp_path):
    def run(*manifests, flags=()):
        (tmp_path / "in.yaml").write_text(yaml.safe_dump_all(manifests))
        result = bare_cli("rbac", "-f", tmp_path / "in.yaml", *flags)
        assert result.code == 0, result.err
        return list(yaml.safe_load_all(result.out)), result.err

    return run


def rules_by_place(objects):
    roles = (each for each in objects if each["kind"].endswith("Role"))
    return {
        (each["kind"], each["metadata"].get("namespace") or bool(each["metadata"].get("labels"))): {
            (group, resource, *r.get("resourceNames", ())): r["verbs"]
            for r in each["rules"]
            for group in r["apiGroups"]
            for resource in r["resources"]
        }
        for each in roles
    }


def test_a_render_in_one_namespace_gets_a_role_there(rbac):
    policy = manifest("networking.k8s.io/v1", "NetworkPolicy", "closed")
    documents = config_map("kept", annotations=KEEP), deployment("web"), policy
    objects, said = rbac(template("shop", "team", *documents, applyAs=AS_DEPLOYER))

    assert [each["kind"] for each in objects] == ["ServiceAccount", "Role", "RoleBinding"]
    assert rules_by_place(objects)["Role", "team"] == {
        ("", "configmaps"): OWNED[:-1],
        ("", "pods"): ["list"],
        ("apps", "deployments"): OWNED,
        ("apps", "replicasets"): ["list"],
        ("networking.k8s.io", "networkpolicies"): OWNED,
    }
    assert said == ""


def test_children_get_their_own_and_a_missing_account_is_proposed(rbac):
    inner = template("inner", "team", quota(), applyAs={"instanceServiceAccount": "own"})
    outer = template("outer", "team", instance("child", "team", inner))
    objects, said = rbac(inner, outer, instance("top", "team", outer), flags=["-A"])

    bindings = [each for each in objects if each["kind"].endswith("Binding")]
    found = [(each["kind"], each["subjects"][0]["name"]) for each in bindings]
    assert found == [("ClusterRoleBinding", "outer"), ("ClusterRoleBinding", "own")]
    assert "team/outer spec.applyAs: {serviceAccount: outer}" in said


def test_a_crd_in_the_files_names_its_resource(rbac):
    definition = widget_definition("team")
    definition["spec"]["names"]["plural"] = "widgetry"
    objects, _ = rbac(definition, template("shop", "team", widget("team"), applyAs=AS_DEPLOYER))
    assert rules_by_place(objects) == {
        ("Role", "team"): {("team.example.com", "widgetry"): OWNED},
        ("ClusterRole", True): {("team.example.com", "widgetry"): ["list", "watch"]},
    }


def test_it_is_enough_for_roles_bindings_and_a_crd(rbac, author, cluster):
    namespace = author.namespace
    documents = [
        manifest(RBAC, "Role", "reader", rules=[rule("", "secrets pods/log", "get watch")]),
        role_binding("reader", "reader", kind="Role"),
        role_binding("admins", "admin"),
        manifest(RBAC, "ClusterRole", namespace, rules=[rule("", "nodes", "get")]),
        widget_definition(namespace),
        widget(namespace),
        deployment("web"),
    ]
    own = template("own", namespace, *documents, applyAs=AS_DEPLOYER)
    printed, _ = rbac(own)
    cluster.kubectl("apply", "-f-", stdin=yaml.safe_dump_all([*printed, own]))

    app = cluster.wait_ready(author.bind())
    assert app["status"]["appliedAs"]["user"] == user_of(namespace)
    author.remove(app)
    assert not any(cluster.find(each) for each in documents[3:5])
    assert author.find("RoleBinding", "admins") is None
    cluster.kubectl("delete", "-f-", stdin=yaml.safe_dump_all(printed))
