"""Whose an object is, and that nobody else's is ever taken or deleted."""

from tests.cluster.support import (
    HOLD,
    INSTANCE_REF,
    UID_LABEL,
    Tenant,
    output,
    refusal,
    set_finalizers,
    uid,
    version,
)
from tests.support.cluster import condition, inventory
from tests.support.manifests import config_map, instance, manifest, service, template


def test_an_unmanaged_object_is_adopted_only_when_invited(team, cluster):
    theirs = cluster.apply(config_map("a", team.namespace, {"key": "theirs"}))
    team.publish(config_map("a"))
    app = team.bind()
    assert f"{INSTANCE_REF}={team.namespace}/app" in team.fails(app, "OwnershipConflict")
    assert version(cluster.get(theirs)) == version(theirs)

    cluster.patch(theirs, {"metadata": {"annotations": {INSTANCE_REF: f"{team.namespace}/app"}}})
    cluster.wait_ready(app)
    assert (uid(cluster.get(theirs)), team.data("a")) == (uid(theirs), {"key": "value"})


def test_adopt_existing_takes_unmanaged_objects_but_no_other_instances(
    cluster, namespace, new_operator
):
    new_operator("run", "--adopt-existing", "--trusted-namespaces=*")
    team = Tenant(cluster, namespace)
    theirs = cluster.apply(config_map("a", namespace, {"key": "theirs"}))
    app = team.run(config_map("a"))
    assert inventory(app)["ConfigMap", "a"]["uid"] == uid(theirs)
    assert f"{namespace}/app" in team.fails(team.bind(name="second"), "OwnershipConflict")


def test_of_instances_that_race_for_an_object_one_wins(team, cluster):
    racers = [team.bind(name=f"racer-{i}") for i in range(6)]
    for racer in racers:
        team.fails(racer, "TemplateNotFound")
    team.publish(config_map("prize"))

    def decided():
        reasons = [condition(cluster.get(racer))["reason"] for racer in racers]
        return sorted(reasons) == ["OwnershipConflict"] * 5 + ["Reconciled"] and reasons

    winner = racers.pop(cluster.wait_for(decided).index("Reconciled"))
    prize = team.get("ConfigMap", "prize")
    assert prize["metadata"]["labels"][UID_LABEL] == uid(winner)
    for loser in racers:
        team.remove(loser)
    assert version(cluster.get(prize)) == version(prize)


def test_children_that_inherit_our_labels_are_neither_pruned_nor_locked(team, cluster, workflows):
    published = team.publish(service("web"), config_map("a"), mode="strict")
    app = cluster.wait_ready(team.bind())
    cluster.wait_reason(published, "PolicyActive", "EnforcementActive")
    inherited = team.get("Service", "web")["metadata"]
    child = config_map(
        "child", team.namespace, labels=inherited["labels"], annotations=inherited["annotations"]
    )
    child = cluster.create(child)

    assert ("ConfigMap", "child") not in inventory(workflows.settle(app))
    cluster.patch(child, {"data": {"edited": "yes"}})
    assert "strict" in refusal(lambda: cluster.delete("ConfigMap", "a", team.namespace))
    team.remove(app)
    assert uid(cluster.get(child)) == uid(child)


def test_a_replaced_orphan_stays(team, cluster):
    app = team.run(config_map("a"), mode="off")
    team.remove(team.get("ConfigMap", "a"))
    theirs = cluster.create(config_map("a", team.namespace))
    team.publish(config_map("b"))
    cluster.wait_until(app, lambda live: list(inventory(live)) == [("ConfigMap", "b")])
    assert version(cluster.get(theirs)) == version(theirs)


def test_a_foreign_object_in_the_inventory_is_neither_read_nor_deleted(team, cluster, workflows):
    app = team.run(
        config_map("a"),
        outputs=[output("all", "v1", "ConfigMap", {"key": "{.data.key}"})],
        mode="off",
    )
    published = cluster.get("Template", team.namespace, "platform")
    neighbour = cluster.apply(template("neighbour", team.namespace, config_map("b")))
    other = cluster.wait_ready(cluster.apply(instance("other", team.namespace, neighbour)))
    theirs = cluster.apply(config_map("theirs", team.namespace, {"key": "private"}))
    victims = [theirs, other, published, team.get("ConfigMap", "b")]
    forged = [
        {key: victim[key] for key in ("apiVersion", "kind")}
        | {key: victim["metadata"][key] for key in ("name", "namespace", "uid")}
        for victim in victims
    ]
    cluster.patch_status(app, {"renderedResources": app["status"]["renderedResources"] + forged})

    assert workflows.settle(app)["status"]["outputs"] == {"key": {f"{team.namespace}/a": "value"}}
    team.remove(app)
    assert all("deletionTimestamp" not in cluster.get(each)["metadata"] for each in victims)


def test_an_object_stripped_of_its_labels_is_still_ours(team, cluster):
    app = team.run(config_map("a"))
    cluster.patch(team.get("ConfigMap", "a"), {"metadata": {"labels": None, "annotations": None}})
    cluster.wait_for(
        lambda: team.get("ConfigMap", "a")["metadata"]["labels"][UID_LABEL] == uid(app)
    )


def test_an_old_workflow_never_touches_a_namesakes_objects(team, cluster, workflows):
    old = team.run(config_map("a"), manifest("v1", "LimitRange", "held"))
    held = set_finalizers(cluster, team.get("LimitRange", "held"), HOLD)
    cluster.delete(old)
    cluster.wait_gone("ConfigMap", "a", team.namespace)
    cluster.wait_until(old, lambda live: list(inventory(live)) == [("LimitRange", "held")])
    set_finalizers(cluster, old)  # Someone loses patience, while the old workflow retries.
    cluster.wait_gone(old)
    set_finalizers(cluster, held)

    new = cluster.wait_ready(team.bind())
    cluster.wait_for(
        lambda: workflows.events(old)[-1].HasField("workflow_execution_completed_event_attributes")
    )
    assert {uid(team.get(*key)) for key in inventory(new)} == {
        e["uid"] for e in inventory(new).values()
    }
