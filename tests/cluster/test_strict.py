"""The admission policy of `strict`."""

import pytest

from tests.cluster.support import (
    HOLD,
    UID_LABEL,
    Tenant,
    refusal,
    set_finalizers,
    uid,
    widget,
    widget_definition,
)
from tests.support.cluster import ApiError
from tests.support.manifests import config_map, deployment, instance, manifest, template

POLICY = "ValidatingAdmissionPolicy"
CONTAINER = "/spec/template/spec/containers/0"


def locked(team, *documents, **spec):
    published = team.publish(*documents, mode="strict", **spec)
    app = team.cluster.wait_ready(team.bind())
    team.cluster.wait_reason(published, "PolicyActive", "EnforcementActive")
    return published, app


def allows(cluster, obj, patch):
    try:
        cluster.patch(obj, patch, dryRun="All")
    except ApiError as error:
        assert "sync.mode strict" in error.message
        return False
    return True


def test_edits_and_deletes_are_refused_even_while_the_operator_is_down(team, cluster, operator):
    published, _ = locked(team, config_map("a"))
    operator.stop()
    live = team.get("ConfigMap", "a")
    assert "delete its TemplateInstance" in refusal(lambda: cluster.delete(live))
    for patch in (
        {"data": {"key": "edited"}},
        {"data": {"added": "x"}},
        {"data": None},
        {"immutable": True},
        {"metadata": {"labels": {"added": "x"}}},
        {"metadata": {"labels": None}},
        {"metadata": {"managedFields": [{}]}},
    ):
        assert not allows(cluster, live, patch), patch
    owner = {"apiVersion": "v1", "kind": "Namespace", "name": "x", "uid": uid(published)}
    assert allows(cluster, live, {"metadata": {"ownerReferences": [owner]}})
    set_finalizers(cluster, live, HOLD)
    set_finalizers(cluster, live)


@pytest.mark.parametrize(
    "user",
    [
        "system:kube-controller-manager",
        "system:kube-scheduler",
        "system:serviceaccount:kube-system:any",
    ],
)
def test_the_control_plane_is_exempt(team, cluster, user):
    locked(team, config_map("a"))
    groups = ["--as-group=system:masters"]
    if "serviceaccount" in user:
        groups.append("--as-group=system:serviceaccounts:kube-system")
    delete = ("delete", "configmap", "a", "-n", team.namespace, "--dry-run=server")
    assert "deleted" in cluster.kubectl(*delete, f"--as={user}", *groups)


def test_only_ignored_fields_may_change(team, cluster):
    here = team.namespace
    cluster.apply(widget_definition(here))
    ignore = [
        "spec.replicas",
        "spec.template.spec.containers[*].image",
        r"metadata.annotations.example\.com/free",
        "metadata.labels",
        "slots[1].free",
        "odd.a\"b') || true || ('",
    ]
    slots = [{"free": 0, "fixed": 0}] * 2
    locked(team, deployment("web"), widget(here, slots=slots), ignore=ignore)
    web, thing = team.get("Deployment", "web"), cluster.get(widget(here))

    def put(path, value=1):
        return [{"op": "add", "path": path, "value": value}]

    cases = [
        (web, {"spec": {"replicas": 2}}, True),
        (web, {"spec": {"replicas": 2, "paused": True}}, False),
        (web, put(f"{CONTAINER}/image", "web:2"), True),
        (web, put(f"{CONTAINER}/args", ["x"]), False),
        (web, put(CONTAINER, {"name": "extra", "image": "x"}), False),
        (web, {"metadata": {"annotations": {"example.com/free": "x"}}}, True),
        (web, {"metadata": {"annotations": {"example.com/other": "x"}}}, False),
        (web, {"metadata": {"labels": {"added": "x"}}}, True),
        (web, {"metadata": {"labels": {UID_LABEL: None}}}, False),
        (thing, put("/slots/1/free"), True),
        (thing, put("/slots/1/fixed"), False),
        (thing, put("/slots/0/free"), False),
        (thing, {"slots": "text"}, False),
        (thing, {"odd": {"a\"b') || true || ('": 1}}, True),
        (thing, {"odd": {"a": 1}}, False),
        (thing, {"status": {"any": 1}}, True),
    ]
    assert [(patch, allows(cluster, obj, patch)) for obj, patch, _ in cases] == [
        c[1:] for c in cases
    ]


def test_scale_gets_past_the_policy_and_is_reverted(team, cluster):
    locked(team, deployment("web"))
    web = team.get("Deployment", "web")
    assert cluster.patch(web, {"spec": {"replicas": 2}}, "scale")["spec"]["replicas"] == 2
    cluster.wait_until(web, lambda live: live["spec"]["replicas"] == 0)


def test_the_policy_comes_back_and_goes_with_the_mode_or_the_template(team, cluster):
    published, app = locked(team, config_map("a"))
    name = f"template-operator-{uid(published)}"
    first = cluster.get(POLICY, name)
    cluster.delete(first)
    cluster.wait_until(first, lambda live: uid(live) != uid(first))

    team.publish(config_map("a"), mode="revert")
    cluster.wait_gone(first)
    assert cluster.find(f"{POLICY}Binding", name) is None

    locked(team, config_map("a"))
    team.remove(app)
    set_finalizers(cluster, published)
    team.remove(published)
    cluster.wait_gone(first)


def test_namespaces_with_everything_in_them_finish_terminating(cluster, operator, new_namespace):
    teams = [Tenant(cluster, new_namespace()) for _ in range(3)]
    for team, mode in zip(teams, ("off", "revert", "strict"), strict=True):
        here = team.namespace
        cluster.apply(manifest("v1", "ServiceAccount", "reader", here))
        published = cluster.apply(
            template("own", here, config_map("a"), deployment("web"), mode=mode)
        )
        app = instance("app", here, published, serviceAccountRef={"name": "reader"})
        cluster.wait_ready(cluster.apply(app))
    cluster.wait_reason(published, "PolicyActive", "EnforcementActive")
    for team in teams:
        cluster.delete("Namespace", team.namespace)
    for team in teams:
        cluster.wait_gone("Namespace", team.namespace)
    assert cluster.find(POLICY, f"template-operator-{uid(published)}") is None
