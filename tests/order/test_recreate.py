"""`apply-policy: Recreate`, and that waves and recreations survive a crash at any point."""

import pytest

from tests.cluster.support import HOLD, RBAC, Tenant, set_finalizers, uid
from tests.support.cluster import condition, inventory
from tests.support.manifests import (
    EVERYWHERE,
    annotated,
    claim,
    config_map,
    deployment,
    job,
    manifest,
    service,
    stateful_set,
    template,
)

pytestmark = pytest.mark.usefixtures("nodes")

PATIENCE = 120


def recreated(obj, **more):
    return annotated(obj, apply_policy="Recreate", **more)


def bound_to(role, **fields):
    role_ref = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role}
    return manifest(RBAC, "RoleBinding", "team", roleRef=role_ref, **fields)


def selecting(label):
    made = deployment("web")
    made["spec"]["selector"] = {"matchLabels": {"app": label}}
    made["spec"]["template"]["metadata"]["labels"] = {"app": label}
    return made


def test_each_kind_of_immutable_field_is_recreated_only_on_request(team, cluster, diff):
    before = [
        bound_to("view"),
        job("migrate"),
        selecting("a"),
        config_map("fixed", immutable=True),
        service("web"),
    ]
    after = [
        bound_to("edit"),
        job("migrate", "migrate:2"),
        selecting("b"),
        config_map("fixed", data={"key": "new"}, immutable=True),
        service("web", clusterIP="None"),
    ]
    app = team.run(*before)
    team.publish(*after)
    assert "apply-policy: Recreate" in team.fails(app, "ApplyFailed")

    proposed = template(
        team.namespace, "platform", *map(recreated, after), targetNamespaces=EVERYWHERE
    )
    [preview] = diff(proposed, flags=["-o", "json"]).json["items"]
    assert [each["action"] for each in preview["objects"]] == ["recreate"] * 5
    cluster.apply(proposed)
    old, new = inventory(app), inventory(cluster.wait_ready(app))
    assert [key for key in old if old[key]["uid"] == new[key]["uid"]] == []
    assert team.get("RoleBinding", "team")["roleRef"]["name"] == "edit"


@pytest.mark.parametrize(
    ("before", "after", "clue"),
    [
        (service("web"), service("web", ports=[{"port": 99999}]), "between 1 and 65535"),
        (
            service("web"),
            service("web", clusterIP="None", ports=[{"port": 99999}]),
            "between 1 and 65535",
        ),
        (claim("data"), claim("data", accessModes=["ReadWriteMany"]), "never recreated"),
        (annotated(bound_to("view"), deletion_policy="Orphan"), bound_to("edit"), "to be kept"),
        (
            stateful_set("db"),
            stateful_set("db", **selecting("other")["spec"]),
            "would not match its Pods",
        ),
    ],
    ids=["typo", "typo-and-immutable", "claim", "kept", "selector"],
)
def test_what_would_be_lost_is_not_recreated(team, cluster, before, after, clue):
    app = team.run(recreated(before))
    team.publish(recreated(after))
    assert clue in team.fails(app, "ApplyFailed")
    [entry] = inventory(app).values()
    assert uid(team.get(entry["kind"], entry["name"])) == entry["uid"]


def test_a_stateful_sets_pods_and_claims_stay(team, cluster):
    deleting = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}
    app = team.run(recreated(stateful_set("db", **deleting)))
    cluster.wait_reason(app, "AllHealthy", "Healthy")
    kept = [team.get("Pod", "db-0"), team.get("PersistentVolumeClaim", "data-db-0")]

    team.publish(recreated(stateful_set("db", size="2Gi", **deleting)))

    assert inventory(cluster.wait_ready(app)) != inventory(app)
    cluster.wait_for(lambda: team.get("StatefulSet", "db")["status"]["readyReplicas"] == 1)
    assert [uid(cluster.get(each)) for each in kept] == list(map(uid, kept))


def test_a_recreation_waits_for_anothers_finalizer(team, cluster):
    app = team.run(recreated(bound_to("view")))
    held = set_finalizers(cluster, team.get("RoleBinding", "team"), HOLD)
    team.publish(recreated(bound_to("edit")))
    team.waits(app, "WaitingForDeletion", "RoleBinding")

    set_finalizers(cluster, held)
    cluster.wait_ready(app)
    assert team.get("RoleBinding", "team")["roleRef"]["name"] == "edit"


@pytest.mark.parametrize("fault", ["worker", "database"])
@pytest.mark.release_check
def test_a_crash_between_waves_or_in_a_recreation_changes_no_outcome(
    stack, cluster, proxy, new_operator, new_namespace, fault
):
    def publish(team, number, role):
        data = {"key": f"version {number}"}
        objects = [
            config_map("first", data=data),
            recreated(job("migrate", f"migrate:{number}"), wave=1),
            recreated(bound_to(role), wave=1),
            annotated(config_map("last", data=data), wave=2),
        ]
        team.publish(*objects, *[config_map("old")] * (number == 1))

    def outcome(team):
        live = cluster.wait_ready(team.get("TemplateInstance", "app"), PATIENCE)
        jobs = [e for e in team.events("SuccessfulCreate") if e["involvedObject"]["kind"] == "Job"]
        entries = {key: entry.keys() for key, entry in inventory(live).items()}
        return (
            entries,
            len(jobs),
            team.data("last"),
            team.get("RoleBinding", "team")["roleRef"],
            condition(live)["message"],
        )

    def stand_still(call):
        if call.is_write and f"/{recreating.namespace}/rolebindings/" in call.path:
            return proxy.hold_reply if call.method == "DELETE" else proxy.hold
        is_next_wave = call.is_write and f"/{between.namespace}/configmaps/last" in call.path
        return proxy.hold if is_next_wave else None

    operator = new_operator(kubeconfig=proxy.kubeconfig)
    teams = undisturbed, between, recreating = [Tenant(cluster, new_namespace()) for _ in range(3)]
    for team in teams:
        publish(team, 1, "view")
        team.bind()
    for team in teams:
        outcome(team)

    proxy.rule = stand_still
    for team in teams:
        publish(team, 2, "edit")
    cluster.wait_for(lambda: {call.method for call in proxy.held} == {"DELETE", "PATCH"}, PATIENCE)
    cluster.wait_gone("RoleBinding", "team", recreating.namespace)
    operator.kill()
    if fault == "database":
        stack.restart_temporal(wipe=True)
    proxy.heal()
    operator.start()

    expected = outcome(undisturbed)
    assert expected[1:3] == (2, {"key": "version 2"})
    assert [outcome(between), outcome(recreating)] == [expected] * 2
