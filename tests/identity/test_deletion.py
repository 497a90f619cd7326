"""The identity on record does the cleanup, and neither hangs nor leaks."""

import pytest

from tests.charts.support import Charts, hook
from tests.cluster.support import (
    INSTANCE_REF,
    RBAC,
    Tenant,
    binding,
    rule,
    set_finalizers,
    touch,
)
from tests.identity.support import ALL, AS_DEPLOYER, PLAIN, TENANT, quota, role_binding, user_of
from tests.support.cluster import inventory
from tests.support.helm_repositories import HttpRepository
from tests.support.manifests import (
    EVERYWHERE,
    GROUP,
    config_map,
    instance,
    job,
    manifest,
    template,
)

RBAC_GROUP = RBAC.partition("/")[0]


def lose_template(author):
    published = author.get("Template", "own")
    author.cluster.delete(published)
    author.cluster.wait_for(
        lambda: not author.find("Template", "own") or not set_finalizers(author.cluster, published)
    )


def test_the_identity_is_on_record_before_the_first_write(author, cluster, webhook):
    author.give(PLAIN)
    webhook.hang_real_writes("a")
    author.publish(config_map("a"), applyAs=AS_DEPLOYER, mode="off")
    app = author.bind()
    cluster.wait_for(lambda: any(r["name"] == "a" and not r["dryRun"] for r in webhook.requests))

    noted = cluster.get(app)["metadata"]["annotations"][f"{GROUP}/applied-as"]
    webhook.allow()
    assert noted.startswith(f"{user_of(author.namespace)} {author.namespace}/own ")


def test_the_cleanup_needs_no_template_and_is_blocked_by_a_missing_right(author, cluster):
    author.give(rule("", "resourcequotas configmaps", ALL))
    app = author.run(quota(), applyAs=AS_DEPLOYER, mode="off")
    author.revoke()
    cluster.delete(app)
    lose_template(author)

    message = author.fails(app, "DeletionBlocked")
    assert user_of(author.namespace) in message and '"resourcequotas"' in message
    author.give(rule("", "resourcequotas configmaps", ALL))
    cluster.wait_gone(app)
    assert author.find("ResourceQuota", "compute") is None


@pytest.mark.parametrize("forgery", ["user", "nothing"])
def test_an_editor_cannot_forge_the_identity(author, cluster, operator, forgery):
    author.give(PLAIN)
    app = author.run(config_map("a"), applyAs=AS_DEPLOYER)
    author.revoke()
    operator.stop()
    record = app["status"]["appliedAs"] | {"user": "operator"} if forgery == "user" else None
    elsewhere = {"name": "absent", "namespace": "platform"}
    cluster.patch_status(app, {"appliedAs": record, "resolvedTemplateRef": elsewhere})
    annotations = {f"{GROUP}/applied-as": "operator platform/absent 00"}
    cluster.patch(
        app, {"metadata": {"annotations": annotations}, "spec": {"templateRef": elsewhere}}
    )
    cluster.delete(app)
    operator.start()

    assert user_of(author.namespace) in author.fails(app, "DeletionBlocked")
    assert author.find("ConfigMap", "a")
    author.give(PLAIN)


def test_a_lost_key_loses_nothing(author, cluster, operator):
    author.give(rule("", "resourcequotas", ALL))
    app = author.run(quota(), applyAs=AS_DEPLOYER, mode="off")
    operator.stop()
    cluster.delete("Secret", "template-operator-seal-key", "template-operator")
    operator.start()

    seal = app["status"]["appliedAs"]["seal"]
    cluster.wait_until(
        touch(cluster, app), lambda live: live["status"]["appliedAs"]["seal"] != seal
    )
    lose_template(author)
    author.remove(app)
    assert author.find("ResourceQuota", "compute") is None


@pytest.mark.parametrize("is_blocked", [False, True], ids=["frozen", "blocked"])
def test_after_a_change_the_new_identity_cleans_up(author, cluster, is_blocked):
    author.give(PLAIN)
    author.give(PLAIN, account="heir")
    app = author.run(config_map("a"), applyAs=AS_DEPLOYER, mode="off")
    author.revoke()
    if is_blocked:
        cluster.delete(app)
        author.fails(app, "DeletionBlocked")
    author.publish(config_map("a"), applyAs={"serviceAccount": "heir"}, mode="off")
    if not is_blocked:
        cluster.wait_until(app, lambda live: live["status"]["appliedAs"]["user"].endswith(":heir"))
        cluster.delete(app)

    cluster.wait_gone(app)
    assert author.find("ConfigMap", "a") is None


def test_delete_hooks_never_get_the_rights_of_another_template(author, cluster, tmp_path):
    """The operator's own role has Templates, and the tenant identity's has not."""
    smuggled = hook(template("smuggled", author.namespace, "# nothing"), "pre-delete")
    trusted = Tenant(cluster, author.namespace).publish(
        "", parameters=[{"name": "a", "required": True}]
    )
    with HttpRepository() as repository:
        charts = Charts(author, repository, tmp_path)
        charts.add(config_map("a"), smuggled)
        charts.publish()
        app = cluster.wait_ready(author.bind())
    app = cluster.apply(instance("app", author.namespace, trusted))
    author.fails(app, "InvalidParameter")
    cluster.patch_status(app, {"appliedAs": None})
    cluster.wait_until(
        touch(cluster, app), lambda live: live["status"]["appliedAs"]["user"] == "operator"
    )

    cluster.delete(app)
    assert TENANT in author.fails(app, "DeletionBlocked")
    assert author.find("Template", "smuggled") is None
    cluster.patch(app, {"metadata": {"annotations": {f"{GROUP}/skip-delete-hooks": "true"}}})
    cluster.wait_gone(app)


def test_an_instance_that_made_nothing_goes_at_once(author, cluster, webhook):
    author.publish(config_map("a"), applyAs=AS_DEPLOYER)
    author.fails(app := author.bind(), "ServiceAccountNotFound")
    author.remove(app)

    # This one got past its dry run, and has its finalizer.
    author.give(PLAIN)
    webhook.reject_real_writes("a")
    app = author.bind()
    cluster.wait_until(app, lambda live: inventory(live)["ConfigMap", "a"]["status"] == "Failed")
    webhook.reject_writes("a")  # No later pass is cut short between its intent and its write.
    author.revoke()
    cluster.wait_for(lambda: "cannot" in author.fails(touch(cluster, app), "ApplyFailed"))
    assert ("ConfigMap", "a") in inventory(cluster.get(app))
    author.remove(app)


def test_a_terminating_namespace_takes_its_objects_along(author, cluster):
    author.give(PLAIN, rule("batch", "jobs", ALL), rule("", "pods", "list"))
    app = author.run(config_map("a"), job("slow", ttlSecondsAfterFinished=60), applyAs=AS_DEPLOYER)
    assert author.get("Job", "slow")["metadata"]["finalizers"]
    author.revoke()

    cluster.delete("Namespace", author.namespace)
    cluster.wait_gone(app)
    cluster.wait_gone("Namespace", author.namespace, timeout=90)


def test_what_a_terminating_namespace_leaves_elsewhere_is_named(author, cluster, new_namespace):
    other = new_namespace()
    for place in (author.namespace, other):
        author.give(PLAIN, within=place)
    app = author.run(config_map("here"), config_map("there", other), applyAs=AS_DEPLOYER)
    for place in (author.namespace, other):
        author.revoke(within=place)

    cluster.delete("Namespace", author.namespace)
    message = author.fails(app, "DeletionBlocked")
    assert f"ConfigMap {other}/there" in message and "/here" not in message
    cluster.apply(binding("deployer", author.namespace, "deployer", other))
    cluster.wait_gone(app, timeout=90)
    assert cluster.find("ConfigMap", "there", other) is None


def test_an_account_and_its_rights_in_the_render_go_last(author, cluster):
    rules = [PLAIN, rule("", "serviceaccounts", ALL), rule(RBAC_GROUP, "roles rolebindings", ALL)]
    author.give(*rules)
    rights = [
        manifest("v1", "ServiceAccount", "deployer"),
        manifest(RBAC, "Role", "deployer", rules=rules),
        role_binding("deployer", "deployer", "deployer", "Role"),
    ]
    invitation = {"metadata": {"annotations": {INSTANCE_REF: f"{author.namespace}/app"}}}
    for each in rights:
        cluster.patch(author.get(each["kind"], "deployer"), invitation)
    app = author.run(config_map("a"), *rights, applyAs=AS_DEPLOYER)

    set_finalizers(cluster, slow := author.get("ConfigMap", "a"), "example.com/slow")
    cluster.delete(app)
    cluster.wait_reason(app, "WaitingForDeletion")
    assert author.find("RoleBinding", "deployer") and author.find("Role", "deployer")
    set_finalizers(cluster, slow)
    cluster.wait_gone(app)
    for each in rights:
        cluster.wait_gone(each["kind"], "deployer", author.namespace)


def test_a_parent_keeps_the_account_of_its_child_until_that_is_gone(author, cluster):
    apply_as = {"instanceServiceAccount": "inner"}
    inner = author.publish(
        config_map("a"), name="inner", applyAs=apply_as, targetNamespaces=EVERYWHERE
    )
    rbac = rule(RBAC_GROUP, "roles rolebindings", ALL)
    author.give(
        PLAIN, rbac, rule("", "serviceaccounts", ALL), rule(GROUP, "templateinstances", ALL)
    )
    parent = author.run(
        manifest("v1", "ServiceAccount", "inner"),
        manifest(RBAC, "Role", "inner", rules=[PLAIN]),
        role_binding("inner", "inner", "inner", "Role"),
        instance("child", author.namespace, inner),
        applyAs=AS_DEPLOYER,
    )
    cluster.wait_ready(author.get("TemplateInstance", "child"))

    set_finalizers(cluster, slow := author.get("ConfigMap", "a"), "example.com/slow")
    cluster.delete(parent)
    cluster.wait_reason(parent, "WaitingForDeletion")
    assert author.find("RoleBinding", "inner")
    set_finalizers(cluster, slow)
    cluster.wait_gone(parent)
    assert author.find("RoleBinding", "inner") is None


def test_an_account_finds_its_objects_in_other_namespaces_without_an_inventory(
    author, cluster, new_namespace, operator
):
    other = new_namespace()
    author.give(PLAIN, within=other)
    app = author.run(config_map("there", other), applyAs=AS_DEPLOYER, mode="off")
    operator.stop()
    cluster.patch_status(app, {"renderedResources": None})
    cluster.delete(app)
    operator.start()

    cluster.wait_gone(app)
    assert cluster.find("ConfigMap", "there", other) is None


def test_removing_the_finalizer_leaves_the_objects(author, cluster, workflows):
    author.give(PLAIN)
    app = author.run(config_map("a"), applyAs=AS_DEPLOYER)
    author.revoke()
    cluster.delete(app)
    author.fails(app, "DeletionBlocked")

    set_finalizers(cluster, app)
    cluster.wait_for(
        lambda: workflows.events(app)[-1].HasField("workflow_execution_completed_event_attributes")
    )
    assert author.find("ConfigMap", "a")
