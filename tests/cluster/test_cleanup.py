"""Pruning and finalization: nothing is lost, nothing is left, and an obstacle is named.

The operator has the chart's role here, with rules for the further kinds that these tests render.
"""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster.support import (
    HOLD,
    INSTANCE_REF,
    KEEP,
    Tenant,
    set_finalizers,
    uid,
    widget,
    widget_definition,
)
from tests.support.cluster import inventory
from tests.support.manifests import (
    GROUP,
    config_map,
    deployment,
    instance,
    manifest,
    secret,
    template,
)
from tests.support.webhook import MESSAGE

pytestmark = pytest.mark.usefixtures("chart_role")


def is_released(live):
    metadata = live["metadata"]
    marks = [*metadata.get("labels", {}), *metadata.get("annotations", {})]
    managers = [entry["manager"] for entry in metadata.get("managedFields", [])]
    return (
        "deletionTimestamp" not in metadata
        and not any(mark.startswith((f"{GROUP}/instance", f"{GROUP}/template")) for mark in marks)
        and "template-operator" not in managers
    )


def test_kept_objects_are_released_on_prune_and_on_deletion(team, cluster):
    helm = config_map("helm", annotations={"helm.sh/resource-policy": "keep"})
    explicit = config_map("explicit", annotations={f"{GROUP}/deletion-policy": "Delete"})
    app = team.run(config_map("pruned", annotations=KEEP), helm, explicit, config_map("by-hand"))
    cluster.patch(team.get("ConfigMap", "by-hand"), {"metadata": {"annotations": KEEP}})
    team.publish(helm, explicit, config_map("by-hand"))
    assert ("ConfigMap", "pruned") not in inventory(cluster.wait_ready(app))
    team.remove(app)
    assert all(is_released(team.get("ConfigMap", name)) for name in ("pruned", "helm", "by-hand"))
    assert team.find("ConfigMap", "explicit") is None


def test_a_mistyped_policy_on_the_live_object_blocks_it_and_its_namespace(team, cluster):
    made = manifest("v1", "Namespace", f"{team.namespace}-made")
    live = config_map("a", made["metadata"]["name"])
    app = team.run(made, live)
    owner = {"apiVersion": "v1", "kind": "Namespace", "name": team.namespace}
    owner["uid"] = uid(cluster.get("Namespace", team.namespace))
    cluster.patch(live, {"metadata": {"ownerReferences": [owner]}})
    cluster.patch(live, {"metadata": {"annotations": {f"{GROUP}/deletion-policy": "orphan"}}})
    cluster.delete(app)
    assert "neither Orphan nor Delete" in team.fails(app, "DeletionBlocked")
    cluster.patch(live, {"metadata": {"annotations": KEEP}})
    cluster.wait_gone(app)
    assert is_released(cluster.get(live)) and is_released(cluster.get(made))


def test_a_rendered_deletion_policy_is_never_ignored(team, cluster):
    app = team.run(config_map("a"), ignore=["metadata.annotations"])
    team.publish(config_map("a", annotations=KEEP), ignore=["metadata.annotations"])
    team.remove(cluster.wait_ready(app))
    assert is_released(team.get("ConfigMap", "a"))


def test_deletes_run_in_reverse_order_with_a_precondition(team, cluster, webhook):
    account = manifest("v1", "ServiceAccount", "account")
    app = team.run(deployment("web"), account, config_map("a"))
    team.remove(app)
    mine = [r for r in webhook.requests if "template-operator" in r["userInfo"]["username"]]
    created = [r["kind"]["kind"] for r in mine if r["operation"] == "CREATE" and not r["dryRun"]]
    deletes = [r for r in mine if r["operation"] == "DELETE"]
    assert created == ["ServiceAccount", "ConfigMap", "Deployment"]
    assert [r["kind"]["kind"] for r in deletes] == created[::-1]
    assert [r["options"]["preconditions"]["uid"] for r in deletes] == [
        uid(r["oldObject"]) for r in deletes
    ]


def test_a_blocked_orphan_holds_up_nothing_else(team, cluster, webhook, workflows):
    app = team.run(config_map("a"), deployment("blocked"), config_map("free"))
    webhook.reject_deletes("blocked")
    team.publish(config_map("a"))
    assert MESSAGE in team.fails(app, "DisposalFailed")
    assert team.find("ConfigMap", "free") is None

    workflows.wait_idle(app)
    tries, steps = len(webhook.requests), workflows.steps(app)
    cluster.wait_for(lambda: len(webhook.requests) >= tries + 2)
    assert workflows.steps(app).count("prune") == steps.count("prune")

    team.publish(config_map("a", data={"key": "new"}))
    team.wait_data("a", {"key": "new"})
    entry = inventory(cluster.get(app))["Deployment", "blocked"]
    assert entry["status"] == "Failed" and MESSAGE in entry["message"]

    webhook.allow()
    assert cluster.wait_ready(app)["status"]["trackedGVKs"] == ["/v1/ConfigMap"]


def test_a_blocked_orphan_that_returns_is_no_longer_deleted(team, cluster, webhook, workflows):
    app = team.run(config_map("a"), config_map("other"))
    before = uid(team.get("ConfigMap", "a"))
    webhook.reject_deletes()
    team.publish(config_map("other"))
    team.fails(app, "DisposalFailed")
    cluster.wait_for(lambda: workflows.steps(app).count("prune") > 1)  # The one that retries.
    team.publish(config_map("a"), config_map("other"))
    assert "status" not in inventory(cluster.wait_ready(app))["ConfigMap", "a"]
    webhook.allow()
    workflows.settle(app)
    assert uid(team.get("ConfigMap", "a")) == before
    # The prune is cancelled, unless a retry has seen the change first and ended it.
    kinds = [event.WhichOneof("attributes") for event in workflows.events(app)]
    steps = [kind.split("_")[2] for kind in kinds if kind.startswith("activity_task_")]
    assert steps.count("scheduled") == sum(map(steps.count, ("completed", "canceled", "failed")))


def test_a_returned_orphan_is_safe_before_any_signal_arrives(
    cluster, namespace, webhook, new_operator
):
    team = Tenant(cluster, namespace)
    new_operator("worker")
    watcher = new_operator("watcher")
    app = team.run(config_map("a"), config_map("other"))
    before = uid(team.get("ConfigMap", "a"))
    webhook.reject_deletes()
    team.publish(config_map("other"))
    team.fails(app, "DisposalFailed")

    watcher.stop()
    team.publish(config_map("a"), config_map("other"))
    cluster.wait_ready(app)
    webhook.allow()
    assert uid(team.get("ConfigMap", "a")) == before


def test_a_blocked_orphan_that_goes_during_a_suspension_clears(team, cluster, webhook):
    app = team.run(config_map("a"), config_map("orphan"))
    webhook.reject_deletes()
    team.publish(config_map("a"))
    team.fails(app, "DisposalFailed")
    cluster.wait_reason(team.bind(suspend=True), "Suspended", "Synced")
    webhook.allow()
    cluster.delete("ConfigMap", "orphan", team.namespace)
    assert list(inventory(cluster.wait_ready(app))) == [("ConfigMap", "a")]


def test_only_the_first_twenty_failed_entries_have_a_message(team, cluster, webhook):
    app = team.run(*(config_map(f"c{i}") for i in range(23)))
    webhook.reject_deletes()
    cluster.delete(app)
    assert "and 20 more" in team.fails(app, "DeletionBlocked")
    entries = inventory(cluster.get(app)).values()
    assert [("message" in e, e["status"]) for e in entries] == [(True, "Failed")] * 20 + [
        (False, "Failed")
    ] * 3
    webhook.allow()
    cluster.wait_gone(app)


def test_deletion_waits_for_a_foreign_finalizer_and_needs_no_template(team, cluster):
    app = team.run(config_map("held"), config_map("free"), mode="off")
    published = cluster.wait_reason(
        cluster.get("Template", team.namespace, "platform"), "ValidationSucceeded", "Valid"
    )
    cluster.delete(published)
    set_finalizers(cluster, published)
    held = set_finalizers(cluster, team.get("ConfigMap", "held"), HOLD)
    cluster.delete(app)
    assert HOLD in team.fails(app, "DeletionBlocked")
    assert list(inventory(cluster.get(app))) == [("ConfigMap", "held")]
    assert cluster.get(held)["metadata"]["finalizers"] == [HOLD]
    set_finalizers(cluster, held)
    cluster.wait_gone(app)


def test_a_dead_webhook_blocks_a_delete_by_name(team, cluster, webhook):
    app = team.run(config_map("a"))
    webhook.go_down()
    cluster.delete(app)
    assert "guard.example.com" in team.fails(app, "DeletionBlocked")
    webhook.allow()
    cluster.wait_gone(app)


@pytest.mark.parametrize("lost", [["renderedResources"], ["renderedResources", "trackedGVKs"]])
def test_cleanup_finds_everything_without_the_inventory(team, cluster, lost):
    app = team.run(config_map("a"), secret("pruned"), deployment("web"))
    cluster.wait_reason(team.bind(suspend=True), "Suspended", "Synced")
    cluster.patch_status(app, dict.fromkeys(lost))
    team.publish(config_map("a"), deployment("web"))
    cluster.wait_ready(team.bind())
    cluster.wait_gone("Secret", "pruned", team.namespace)

    cluster.wait_reason(team.bind(suspend=True), "Suspended", "Synced")
    cluster.patch_status(app, dict.fromkeys(lost))
    team.remove(app)
    assert not team.find("ConfigMap", "a") and not team.find("Deployment", "web")


def test_a_frozen_instance_without_its_inventory_finds_it_again(team, cluster):
    app = team.run(config_map("a"), mode="off")
    cluster.patch_status(app, {"renderedResources": None})
    cluster.wait_until(app, lambda live: inventory(live) == inventory(app))


def test_a_delete_that_began_before_the_finalizer_leaks_nothing(team, cluster, webhook):
    guard = cluster.get("ValidatingWebhookConfiguration", f"guard-{team.namespace}")
    instances = {
        "apiGroups": [GROUP],
        "apiVersions": ["*"],
        "resources": ["templateinstances"],
        "operations": ["DELETE"],
    }
    rules = {"op": "add", "path": "/webhooks/0/rules", "value": [instances]}
    cluster.patch(guard, [rules, {"op": "add", "path": "/webhooks/0/timeoutSeconds", "value": 30}])
    app = team.bind()
    cluster.wait_for(
        lambda: (
            cluster.kubectl("delete", "tpli/app", "-n", team.namespace, "--dry-run=server")
            and webhook.requests
        )
    )

    webhook.hang()
    with ThreadPoolExecutor() as background:
        deletion = background.submit(cluster.delete, app)
        cluster.wait_for(lambda: not webhook.requests[-1]["dryRun"])
        team.publish(config_map("a"), config_map("kept", annotations=KEEP))
        cluster.wait_ready(app)
        webhook.allow()
        deletion.result()
    assert cluster.find(app) is None
    cluster.wait_gone("ConfigMap", "a", team.namespace)
    cluster.wait_until(config_map("kept", team.namespace), is_released)


def test_a_removed_finalizer_is_put_back(team, cluster):
    app = team.run(config_map("a"), mode="off")
    set_finalizers(cluster, app)
    cluster.wait_until(app, lambda live: live["metadata"]["finalizers"])


def test_an_object_whose_definition_is_removed_counts_as_gone(team, cluster):
    definition = cluster.apply(widget_definition(team.namespace))
    app = team.run(widget(team.namespace), mode="off")
    team.remove(definition)
    team.remove(app)


def test_an_object_whose_definition_serves_no_version_does_not(team, cluster):
    definition = cluster.apply(widget_definition(team.namespace))
    app = team.run(widget(team.namespace), mode="off")
    cluster.get(widget(team.namespace))
    cluster.patch(definition, [{"op": "add", "path": "/spec/versions/0/served", "value": False}])
    cluster.wait_gone(widget(team.namespace))
    cluster.delete(app)
    assert "serves no version" in team.fails(app, "DeletionBlocked")
    cluster.apply(widget_definition(team.namespace))
    cluster.wait_gone(app)
    assert cluster.find(widget(team.namespace)) is None


def test_a_namespace_and_a_definition_that_hold_current_objects_are_released(team, cluster):
    made = f"{team.namespace}-made"
    containers = [manifest("v1", "Namespace", made), widget_definition(made)]
    app = team.run(*containers, widget(made))
    team.publish(widget(made))
    assert list(inventory(cluster.wait_ready(app))) == [("Widget", "widget")]
    assert all(is_released(cluster.get(container)) for container in containers)


@pytest.mark.parametrize("holds", ["released earlier", "released now", "another instance's"])
def test_a_namespace_that_holds_something_precious_outlives_the_instance(team, cluster, holds):
    made = manifest("v1", "Namespace", f"{team.namespace}-made")
    precious = config_map("precious", made["metadata"]["name"], annotations=KEEP)
    app = team.run(made, *([] if "another" in holds else [precious]))
    if holds == "released earlier":
        team.publish(made)
        cluster.wait_ready(app)
    if "another" in holds:
        del precious["metadata"]["annotations"]
        other = cluster.apply(template(f"{team.namespace}-other", "platform", precious))
        cluster.wait_ready(cluster.apply(instance(team.namespace, "platform", other)))
    team.remove(app)
    assert is_released(cluster.get(made)) and cluster.find(precious)


def test_an_instance_that_renders_its_own_namespace_and_template_can_be_deleted(team, cluster):
    invited = {"metadata": {"annotations": {INSTANCE_REF: f"{team.namespace}/app"}}}
    home = cluster.patch(manifest("v1", "Namespace", team.namespace), invited)
    itself = manifest(
        f"{GROUP}/v2alpha1", "Template", team.namespace, "platform", labels={"a": "b"}
    )
    published = cluster.patch(
        team.publish(manifest("v1", "Namespace", team.namespace), itself), invited
    )
    app = cluster.wait_ready(team.bind())
    team.remove(app)
    cluster.wait_gone(published)
    cluster.wait_gone(home)


def test_an_object_that_moves_between_two_api_groups_stays(team, cluster):
    about = {"kind": "ConfigMap", "name": "a", "namespace": team.namespace}
    common = {"type": "Normal", "reason": "Noted", "action": "Note", "reportingInstance": "me"}
    common["eventTime"] = "2026-01-01T00:00:00.000000Z"
    core = manifest(
        "v1", "Event", "note", involvedObject=about, reportingComponent="a.io/b", **common
    )
    moved = manifest(
        "events.k8s.io/v1", "Event", "note", regarding=about, reportingController="a.io/b", **common
    )
    app = team.run(core)
    original = team.get("v1/Event", "note")

    team.publish(moved)

    cluster.wait_ready(app)
    # The watcher then reports the object under its old name, which one more pass lists and drops.
    live = cluster.wait_until(app, lambda live: len(live["status"]["renderedResources"]) == 1)
    [entry] = live["status"]["renderedResources"]
    assert (entry["apiVersion"], entry["uid"]) == ("events.k8s.io/v1", uid(original))
    assert uid(team.get("v1/Event", "note")) == uid(original)
    team.remove(app)
    assert team.find("v1/Event", "note") is None
