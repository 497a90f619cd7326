"""`diff` follows the instances that others render, and must foretell what happens to them."""

import pytest

from tests.commands.test_diff_secrets import FROM_SECRET, NEW, OLD, TOKEN, assert_hidden
from tests.support.manifests import (
    EVERYWHERE,
    annotated,
    config_map,
    instance,
    manifest,
    secret,
    template,
)

pytestmark = pytest.mark.usefixtures("operator")

SIZE, OWN_NAME = "{{ .parameters.size }}", "{{ .instance.name }}"
SIZED = {"parameters": [{"name": "size", "value": "small"}]}


def actions(result, kind="ConfigMap"):
    objects = [each for item in result.json["items"] for each in item["objects"]]
    return {each["name"]: each["action"] for each in objects if each["kind"] == kind}


def contents(cluster, namespace):
    found = cluster.list("ConfigMap", namespace, labels="templates.v2.stakater.com/instance")
    return {obj["metadata"]["name"]: obj["data"] for obj in found}


def leaf(namespace, **data):
    settings = config_map(OWN_NAME, data={"size": SIZE} | data)
    return template("leaf", namespace, settings, targetNamespaces=EVERYWHERE, **SIZED)


def test_added_changed_and_removed_children_to_any_depth(diff, cluster, namespace):
    def top(**sizes):
        children = [instance(n, namespace, "middle", {"size": size}) for n, size in sizes.items()]
        kept = annotated(instance("kept", namespace, "leaf"), deletion_policy="Orphan")
        return template("top", namespace, *children, *[kept] * ("old" in sizes))

    middle = instance(f"{OWN_NAME}-leaf", namespace, "leaf", {"size": SIZE})
    for obj in (leaf(namespace), template("middle", namespace, middle, **SIZED)):
        cluster.apply(obj)
    cluster.apply(top(same="s", grown="s", old="s"))
    cluster.apply(instance("top", namespace, "top"))
    cluster.wait_for(lambda: len(contents(cluster, namespace)) == 4)
    for live in cluster.list("TemplateInstance", namespace):
        cluster.wait_ready(live)
    edited = top(same="s", grown="xl", new="m")

    exact = diff(edited, flags=["-o", "json"])
    estimate = diff(edited, flags=["-o", "json", "--read-only"])
    both = diff(edited, leaf(namespace, more="yes"))

    foretold = {"old-leaf": "delete", "new-leaf": "create", "grown-leaf": "change"}
    assert (exact.code, actions(exact), actions(estimate)) == (1, foretold, foretold)
    assert actions(exact, "TemplateInstance")["kept"] == "release"
    via = {item["name"]: item.get("via", {}).get("name") for item in exact.json["items"]}
    assert (via["top"], via["new"], via["new-leaf"], "same" in via) == (None, "top", "new", False)
    # A child of two edits is shown once, with both, and one that goes is not changed first.
    assert both.out.count(f"ConfigMap {namespace}/grown-leaf") == 1
    assert both.out.count(f"ConfigMap {namespace}/old-leaf") == 1
    assert "-  size: s\n+  more: 'yes'\n+  size: xl\n" in both.out.replace('"', "'")
    assert f"change ConfigMap {namespace}/same-leaf" in both.out

    cluster.apply(edited)
    sizes = {"same-leaf": "s", "grown-leaf": "xl", "new-leaf": "m", "kept": "small"}
    cluster.wait_for(
        lambda: contents(cluster, namespace) == {n: {"size": s} for n, s in sizes.items()}
    )


def test_a_child_finds_what_its_parent_brings(diff, team, cluster, namespace):
    home = f"{namespace}-inner"
    made = "{apiVersion: v1, kind: ConfigMap, metadata: {name: made}, data: {size: is SIZE}}"
    # Quoted, so that the parent's render leaves the action in it to the child's.
    quoted = "{{ `" + made.replace("SIZE", SIZE) + "` }}"
    source = {"name": "size", "valueFrom": {"configMapKeyRef": {"name": "source", "key": "key"}}}
    inner = template("inner", home, quoted, **SIZED)
    brought = [
        annotated(manifest("v1", "Namespace", home), deletion_policy="Delete"),
        config_map("source", home, {"key": "huge"}),
        annotated(inner, deletion_policy="Delete"),
        instance("child", home, "inner", parameters=[source]),
    ]
    parent = template(namespace, "platform", *brought, targetNamespaces=EVERYWHERE)
    app = instance("app", namespace, parent)

    first = diff(parent, app)
    assert first.code == 1
    assert f"create ConfigMap {home}/made (instance {home}/child; via {namespace}/app" in first.out
    assert "+  size: is huge\n" in first.out

    cluster.apply(parent)
    cluster.wait_ready(cluster.apply(app))
    cluster.wait_for(lambda: contents(cluster, home)["made"] == {"size": "is huge"})
    cluster.wait_ready(brought[3])
    brought[1]["data"]["key"] = "tiny"
    changed = diff(template(namespace, "platform", *brought, targetNamespaces=EVERYWHERE))
    emptied = diff(template(namespace, "platform", config_map("x"), targetNamespaces=EVERYWHERE))

    assert "-  size: is huge\n+  size: is tiny\n" in changed.out
    assert f"delete Namespace {home} " in emptied.out
    assert f"delete ConfigMap {home}/made " in emptied.out


def test_children_that_would_fail_or_never_end(diff, namespace):
    endless = template("endless", namespace, instance(f"{OWN_NAME}x", namespace, "endless"))
    typo = template("typo", namespace, instance("child", namespace, "leaf", {"sise": "m"}))
    roots = instance("x", namespace, endless), instance("typo", namespace, typo)

    result = diff(endless, typo, leaf(namespace), *roots)

    assert result.code == 2
    assert f"instance {namespace}/child would fail with InvalidParameter" in result.out
    assert f"{namespace}/{'x' * 11} would be nested more than 10 levels deep" in result.out


def test_a_secret_that_a_parent_passes_down_stays_masked(diff, cluster, namespace):
    child = instance("child", namespace, "leaf", {"size": f"is {TOKEN}"})
    parent = template("parent", namespace, child, parameters=[{"name": "token"}])
    for obj in (secret("source", namespace, {"token": OLD}), leaf(namespace), parent):
        cluster.apply(obj)
    app = cluster.apply(instance("app", namespace, parent, parameters=[FROM_SECRET]))
    cluster.wait_ready(app)
    cluster.wait_ready(child)

    rotated = diff(parent, secret("source", data={"token": NEW}))
    labelled = config_map(OWN_NAME, labels={"bad": f"{SIZE}!"})
    refused = diff(template("leaf", namespace, labelled, **SIZED))
    cluster.wait_reason(cluster.patch(app, {"spec": {"suspend": True}}), "Suspended", "Synced")
    cluster.apply(secret("source", namespace, {"token": NEW}))
    stale = diff(leaf(namespace, copy=SIZE))

    assert f"change ConfigMap {namespace}/child" in rotated.out
    assert "metadata.labels: Invalid value" in refused.out
    assert "+  copy: '***'\n" in stale.out
    for result in (rotated, refused, stale):
        assert_hidden(result)


def test_a_child_out_of_the_users_reach_is_skipped(diff, tenant, cluster, namespace):
    cluster.apply(leaf(namespace))
    parent = template("parent", namespace, instance("child", namespace, "leaf"))
    env = tenant("templates", "templateinstances")

    result = diff(parent, instance("app", namespace, parent), env=env)

    assert result.code == 1
    assert f"instance {namespace}/child is skipped: configmaps" in result.out
