"""What may hold data is deleted only with consent. The operator has the chart's role here."""

import pytest

from tests.cluster.support import KEEP, UID_LABEL, uid
from tests.cluster.test_cleanup import is_released
from tests.cluster.test_restore import backup_of
from tests.support.cluster import inventory
from tests.support.manifests import (
    EVERYWHERE,
    GROUP,
    annotated,
    claim,
    config_map,
    instance,
    manifest,
    secret,
    stateful_set,
    template,
)

pytestmark = pytest.mark.usefixtures("chart_role")

CLAIM = "PersistentVolumeClaim"
MAIN = config_map("main")
PASSWORD = annotated(secret("password", data={"key": "{{ randAlpha 9 }}"}), generated="true")


def plain_secret(name, **fields):
    return annotated(secret(name, **fields), generated="false")


def held(live):
    return {name: entry["held"] for (_, name), entry in inventory(live).items() if "held" in entry}


def holds(team, app, **expected):
    """Waits until exactly these are held, and the instance is not Ready for that."""
    team.cluster.wait_until(app, lambda live: held(live) == expected)
    return team.fails(app, "PruneHeld")


def is_intact(cluster, obj):
    metadata = cluster.get(obj)["metadata"]
    return metadata["uid"] == uid(obj) and "deletionTimestamp" not in metadata


def claim_in(namespace, name, **metadata):
    made = claim(name)
    made["metadata"] |= {"namespace": namespace, **metadata}
    return made


def test_a_mistyped_tenant_is_held_while_all_else_goes_on(team, cluster, cli, diff):
    right, wrong = (manifest("v1", "Namespace", f"{team.namespace}-{end}") for end in ("ab", "ba"))
    name = right["metadata"]["name"]
    app = team.run(right, MAIN, config_map("dropped"))
    uploads = cluster.create(claim_in(name, "uploads"))
    changed = config_map("main", data={"key": "new"})
    proposed = template(team.namespace, "platform", wrong, changed, targetNamespaces=EVERYWHERE)

    [preview] = diff(proposed, flags=["-o", "json"]).json["items"]
    assert [(each["action"], each["name"], each["note"]) for each in preview["objects"][:2]] == [
        ("delete", "dropped", None),
        ("hold", name, "it may hold data, since all that is in it goes with it"),
    ]
    cluster.apply(proposed)

    assert f"Namespace {name}" in holds(team, app, **{name: "Data"})
    cluster.wait_gone("ConfigMap", "dropped", team.namespace)
    assert (team.data("main"), is_intact(cluster, uploads)) == ({"key": "new"}, True)
    [row] = cli("stuck", "-n", team.namespace, "-o", "json").json["items"]
    assert (row["reason"], [each["name"] for each in row["objects"]]) == ("PruneHeld", [name])

    approved = cli("approve-prune", "-A", "--template", f"platform/{team.namespace}")
    assert approved.out.splitlines() == [
        f"Namespace {name}",
        f"templateinstance/app in {team.namespace} may prune these",
    ]
    cluster.wait_until(right, lambda live: "deletionTimestamp" in live["metadata"])


def test_each_orphan_is_judged_as_it_lives_and_a_policy_by_hand_decides(team, cluster):
    free = [plain_secret("plain"), annotated(claim("scratch"), deletion_policy="Delete")]
    app = team.run(MAIN, *free, PASSWORD, plain_secret("shared"), config_map("once"))
    team.publish(
        MAIN,
        *free,
        PASSWORD,
        plain_secret("shared"),
        annotated(config_map("once"), apply_policy="CreateOnly"),
    )
    cluster.wait_ready(app)
    cluster.apply(secret("shared", team.namespace, {"token": "theirs"}), manager="other")

    team.publish(MAIN)

    holds(team, app, password="Data", shared="Data", once="Data")
    cluster.wait_gone("Secret", "plain", team.namespace)
    cluster.wait_gone(CLAIM, "scratch", team.namespace)
    for kind, name, policy in [("Secret", "shared", "Delete"), ("ConfigMap", "once", "Orphan")]:
        marks = {f"{GROUP}/deletion-policy": policy}
        cluster.patch(team.get(kind, name), {"metadata": {"annotations": marks}})
    cluster.wait_gone("Secret", "shared", team.namespace)
    cluster.wait_until(team.get("ConfigMap", "once"), is_released)
    holds(team, app, password="Data")
    team.remove(app)
    assert team.find("Secret", "password") is None


def test_an_orphan_that_comes_to_hold_data_during_its_prune_stays(team, cluster, webhook):
    app = team.run(MAIN, plain_secret("late"))
    webhook.reject_deletes()
    team.publish(MAIN)
    team.fails(app, "DisposalFailed")

    late = cluster.patch(team.get("Secret", "late"), {"stringData": {"token": "theirs"}})
    webhook.allow()

    holds(team, app, late="Data")
    assert is_intact(cluster, late)


def test_a_child_is_held_by_its_objects_and_holds_its_own_under_a_strict_parent(team, cluster, cli):
    text = "{{ if .parameters.storage }}\n" + template("", "", claim("x"))["spec"]["gotemplate"]
    text = text.replace("name: x", "name: '{{ .instance.name }}'") + "{{ end }}"
    main = config_map("{{ .instance.name }}")
    cluster.apply(template("db", team.namespace, main, text, parameters=[{"name": "storage"}]))

    def child(name, storage):
        return instance(name, team.namespace, "db", {"storage": storage})

    app = team.run(child("a", "on"), child("b", "on"), child("c", ""), mode="strict")
    cluster.wait_reason(
        cluster.get("Template", team.namespace, "platform"), "PolicyActive", "EnforcementActive"
    )
    first, *_ = (cluster.wait_ready(team.get("TemplateInstance", name)) for name in "abc")

    team.publish(child("a", ""), mode="strict")

    holds(team, app, b="Data")
    holds(team, first, a="Data")
    cluster.wait_gone("TemplateInstance", "c", team.namespace)
    assert cli("approve-prune", "a", "-n", team.namespace).code == 0
    cluster.wait_gone(CLAIM, "a", team.namespace)
    assert "deletionTimestamp" not in team.get(CLAIM, "b")["metadata"]


def test_an_empty_render_and_many_children_are_held_unless_the_limit_is_lifted(
    team, cluster, workflows
):
    def children(names):
        return [instance(name, team.namespace, "none", suspend=True) for name in names]

    app = team.run(*children("abcdefghijkl"))
    team.publish(*children("efghijklpqrs"))
    four = dict.fromkeys("abcd", "Limit")
    holds(team, app, **four)
    assert held(workflows.settle(app)) == four  # The four new ones don't make it a quarter.

    lifted = {"mode": None, "sync": {"mode": "revert", "pruneLimit": "100%"}}
    team.publish(MAIN, **lifted)
    cluster.wait_until(app, lambda live: list(inventory(live)) == [("ConfigMap", "main")])
    team.publish("# Nothing.")
    holds(team, app, main="Limit")
    team.publish("# Nothing.", **lifted)
    cluster.wait_gone("ConfigMap", "main", team.namespace)


def test_recreating_what_may_hold_data_needs_consent_and_is_never_advised(team, cluster):
    def fixed(value, **marks):
        made = secret("fixed", data={"key": value + "{{ randAlpha 9 }}"}, immutable=True)
        return annotated(made, generated="true", **marks)

    app = team.run(fixed("a"))
    original = team.get("Secret", "fixed")
    team.publish(fixed("b"))
    assert "Recreate" not in team.fails(app, "ApplyFailed")

    team.publish(fixed("b", apply_policy="Recreate"))
    cluster.wait_for(lambda: "never recreated without consent" in team.fails(app, "ApplyFailed"))
    assert is_intact(cluster, original)

    team.publish(fixed("b", apply_policy="Recreate", deletion_policy="Delete"))
    assert inventory(cluster.wait_ready(app))["Secret", "fixed"]["uid"] != uid(original)


def test_a_misspelt_key_fails_the_render_and_on_a_live_object_blocks_its_delete(team, cluster):
    team.publish(annotated(claim("records"), delete_policy="Orphan"))
    app = team.bind()
    nearest = f"the nearest is the annotation {GROUP}/deletion-policy"
    assert nearest in team.fails(app, "TemplateExecutionFailed")

    team.publish(claim("records"))
    cluster.wait_ready(app)
    slip = f"{GROUP}/delete-policy"
    live = cluster.patch(
        team.get(CLAIM, "records"), {"metadata": {"annotations": {slip: "Orphan"}}}
    )
    cluster.delete(app)
    assert nearest in team.fails(app, "DeletionBlocked")

    meant = {slip: None, "helm.sh/resource-policy": "Keep"}
    cluster.patch(live, {"metadata": {"annotations": meant}})
    cluster.wait_gone(app)
    assert is_released(cluster.get(live))


def test_a_namespace_that_cannot_be_looked_into_is_released(team, cluster, chart_role, request):
    made = manifest("v1", "Namespace", f"{team.namespace}-made")
    app = team.run(made)
    pod = {"spec": {"containers": [{"name": "main", "image": "app"}]}}
    place = made["metadata"]["name"]  # Not even the built-in role `view` shows a PodTemplate.
    hidden = cluster.create(
        manifest("v1", "PodTemplate", "kept", place, annotations=KEEP, template=pod)
    )
    request.addfinalizer(chart_role.give)
    chart_role.give(looks_inside=False)

    team.remove(app)

    assert is_released(cluster.get(made)) and is_intact(cluster, hidden)
    [event] = team.events("NamespaceKept")
    assert (event["type"], "rbac.lookInsideNamespaces" in event["message"]) == ("Warning", True)


@pytest.mark.parametrize("left_by", ["its set", "an earlier set", "a child's set", "a policy"])
def test_a_password_stays_with_the_claims_that_outlive_the_instance(team, cluster, left_by):
    kept = claim_in(team.namespace, "data-db-0", annotations=KEEP)
    source = kept if left_by == "a policy" else stateful_set("db")
    if left_by == "a child's set":
        source = instance(
            "child", team.namespace, cluster.apply(template("db", team.namespace, source))
        )
    app = team.run(PASSWORD, plain_secret("plain"), source)
    if left_by == "a child's set":
        cluster.wait_ready(team.get("TemplateInstance", "child"))
    if left_by != "a policy":  # As the controller would.
        cluster.create(claim_in(team.namespace, "data-db-0"))
    if left_by == "an earlier set":
        team.publish(PASSWORD, plain_secret("plain"))
        cluster.wait_gone("StatefulSet", "db", team.namespace)
    before = team.get("Secret", "password")

    team.remove(app)

    after = team.get("Secret", "password")
    assert (is_released(after), after["data"]) == (True, before["data"])
    assert after["metadata"]["annotations"][f"{GROUP}/released-by"] == f"{team.namespace}/app"
    assert (team.find("Secret", "plain"), team.find("StatefulSet", "db")) == (None, None)
    [event] = team.events("DataKept")
    assert event["message"].endswith(
        f": Secret {team.namespace}/password, {CLAIM} {team.namespace}/data-db-0."
    )


def test_nothing_goes_before_the_password_is_safe(team, cluster, webhook):
    app = team.run(PASSWORD, stateful_set("db"))
    cluster.create(claim_in(team.namespace, "data-db-0"))
    webhook.go_down()
    cluster.delete(app)
    assert f"Secret {team.namespace}/password" in team.fails(app, "DeletionBlocked")
    webhook.allow()
    cluster.wait_gone(app)
    assert is_released(team.get("Secret", "password"))


def test_a_password_goes_if_the_claims_do(team, cluster):
    app = team.run(PASSWORD, stateful_set("db"), claim("rendered"))
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db"}
    owner["uid"] = uid(team.get("StatefulSet", "db"))
    cluster.create(claim_in(team.namespace, "data-db-0", ownerReferences=[owner]))
    cluster.create(claim_in(team.namespace, "data-db-other-0"))
    team.remove(app)
    assert (team.find("Secret", "password"), team.events("DataKept")) == (None, [])


def test_what_a_child_leaves_goes_with_its_parents_namespace(team, cluster):
    made = manifest("v1", "Namespace", home := f"{team.namespace}-made")
    database = template(
        "db", team.namespace, PASSWORD, stateful_set("db"), targetNamespaces=EVERYWHERE
    )
    child = instance("child", home, cluster.apply(database))
    app = team.run(made, child, PASSWORD)
    cluster.wait_ready(child)
    cluster.create(claim_in(home, "data-db-0"))

    cluster.delete(app)

    cluster.wait_until(made, lambda live: "deletionTimestamp" in live["metadata"])
    assert team.find("Secret", "password") is None


@pytest.mark.parametrize("objects_first", [True, False])
def test_restored_objects_that_no_inventory_lists_go_through_the_same_gate(
    team, cluster, objects_first
):
    app = team.run(MAIN, manifest("v1", "ServiceAccount", "dropped"), PASSWORD)
    main, *unwanted = (team.get(*key) for key in sorted(inventory(app)))
    team.remove(app)
    team.publish(MAIN)

    if objects_first:
        for obj in (main, *unwanted):
            cluster.create(backup_of(obj))
    app = team.bind()
    if not objects_first:
        # Another instance keeps those kinds watched.
        others = template(
            "other", team.namespace, manifest("v1", "ServiceAccount", "x"), secret("x")
        )
        cluster.wait_ready(cluster.apply(instance("other", team.namespace, cluster.apply(others))))
        cluster.wait_ready(app)
        for obj in unwanted:
            cluster.create(backup_of(obj))

    holds(team, app, password="Data")
    cluster.wait_gone("ServiceAccount", "dropped", team.namespace)
    cluster.wait_until(main, lambda live: live["metadata"]["labels"][UID_LABEL] == uid(app))
    team.remove(app)
    assert team.find("Secret", "password") is None


def test_an_instance_does_not_freeze_before_its_orphans_are_approved(team, cluster, cli):
    app = team.run(MAIN, PASSWORD, mode="off")
    cluster.wait_reason(team.bind(suspend=True), "Suspended", "Synced")
    cluster.patch_status(app, {"firstAppliedAt": None})
    team.publish(MAIN, mode="off")
    holds(team, team.bind(), password="Data")

    cli("approve-prune", "--all", "-n", team.namespace)

    cluster.wait_gone("Secret", "password", team.namespace)
    cluster.wait_reason(app, "Frozen", "Synced")


def test_a_frozen_instance_forgets_a_held_orphan_that_someone_has_deleted(team, cluster):
    app = team.run(MAIN, PASSWORD)
    team.publish(MAIN)
    holds(team, app, password="Data")
    team.publish(MAIN, mode="off")
    cluster.wait_reason(app, "Frozen", "Synced")

    cluster.delete(team.get("Secret", "password"))

    live = cluster.wait_ready(app)
    assert (held(live), live["status"].get("heldOrphans")) == ({}, None)


def test_an_approval_counts_only_while_the_status_lists_what_it_lets_go(
    team, cluster, cli, operator
):
    app = team.run(MAIN, PASSWORD)
    team.publish(MAIN)
    holds(team, app, password="Data")
    password, asked = team.get("Secret", "password"), cluster.get(app)["status"]["heldOrphans"]

    with operator.paused():
        cluster.patch_status(app, {"renderedResources": None})
        refused = cli("approve-prune", "app", "-n", team.namespace)
        cluster.patch(app, {"metadata": {"annotations": {f"{GROUP}/approve-prune": asked}}})

    cluster.wait_until(
        app, lambda live: live["status"].get("heldOrphans") != asked and inventory(live)
    )
    assert is_intact(cluster, password)
    holds(team, app, password="Data")
    assert (refused.code, "no orphans" in refused.err) == (1, True)
