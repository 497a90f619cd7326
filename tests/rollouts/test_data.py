"""What a rollout keeps from being deleted, and the limit on pruning."""

import pytest

from tests.cluster.support import Tenant, uid
from tests.rollouts.support import CANARY, own
from tests.support.cluster import condition, inventory
from tests.support.manifests import (
    EVERYWHERE,
    GROUP,
    annotated,
    claim,
    config_map,
    instance,
    secret,
    stream,
    template,
)

GENERATED = {"key": "{{ randAlpha 9 }}"}
DATA = own(secret("data", data=GENERATED))


def maps(*names):
    return [config_map(name) for name in names]


def limited(limit):
    return {"mode": None, "sync": {"mode": "revert", "pruneLimit": limit}}


def left(team, kind="ConfigMap"):
    found = (each["metadata"] for each in team.cluster.list(kind, team.namespace))
    return [each["name"] for each in found if f"{GROUP}/instance" in each.get("labels", {})]


def test_a_rollback_loses_no_data_and_keeps_what_it_made_until_approve_prune(fleet, cluster, cli):
    fleet.start("a", "canary", more=[DATA, own(config_map("plain"))], stages=[CANARY])
    original = fleet.get("Secret", "canary-data")

    fleet.edit("bad", own(secret("made", data=GENERATED)), own(config_map("passing")))

    fleet.reaches("RolledBack")
    assert uid(fleet.get("Secret", "canary-data")) == uid(original)
    assert left(fleet) == ["a-main", "a-plain", "canary-main", "canary-plain"]
    kept = condition(fleet.wait_applied("canary", 1), "Pruned")
    assert (kept["reason"], f"Secret {fleet.namespace}/canary-made" in kept["message"]) == (
        "OrphansKept",
        True,
    )
    [row] = cli("stuck", "-n", fleet.namespace, "-o", "json").json["items"]
    assert [each["name"] for each in row["objects"]] == ["canary-made"]

    fleet.edit("v3", DATA)  # Neither a later rollout deletes it, nor a lost inventory.
    fleet.reaches("Complete", revision=3)
    cluster.patch_status(fleet.instance("canary"), {"renderedResources": None})
    cluster.wait_until(
        fleet.instance("canary"), lambda live: inventory(live)["Secret", "canary-made"]["held"]
    )
    assert "canary-made" in cli("approve-prune", "canary", "-n", fleet.namespace).out
    cluster.wait_gone("Secret", "canary-made", fleet.namespace)
    cluster.wait_for(lambda: not condition(fleet.instance("canary"), "Pruned"))


def test_deleting_what_may_hold_data_is_a_last_step_with_an_approval(fleet, cluster):
    once = annotated(own(config_map("once")), apply_policy="CreateOnly")
    disposable = annotated(own(secret("cache", data=GENERATED)), deletion_policy="Delete")
    fleet.start("a", "canary", more=[DATA, once, disposable], stages=[CANARY])

    fleet.edit("v2")

    status = fleet.reaches("WaitingForApproval", "may hold data (4)", updated=2, stableRevision=1)
    assert f"Secret {fleet.namespace}/a-data" in status["message"]
    assert (left(fleet, "Secret"), "a-once" in left(fleet)) == (["a-data", "canary-data"], True)
    fleet.ask("approve")
    fleet.reaches("Complete", stableRevision=2)
    assert (left(fleet, "Secret"), left(fleet)) == ([], ["a-main", "canary-main"])


def test_preflight_finds_a_large_prune_and_one_approval_covers_it(fleet):
    fleet.start("a", "b", more=[own(each) for each in maps("x", "y")], spec=limited(1))
    fleet.edit("v2", **limited(1))
    fleet.reaches("WaitingForApproval", "prune limit allows, in 2 of the instances", updated=0)
    fleet.ask("approve")
    fleet.reaches("Complete")
    assert left(fleet) == ["a-main", "b-main"]


@pytest.mark.parametrize("limit", [2, "50%"])
def test_too_many_orphans_are_held_until_they_return_or_exactly_they_are_approved(
    team, cluster, cli, workflows, limit
):
    def publish(*names):
        team.publish(*maps(*names), **limited(limit))

    app = team.run(*maps("a", "b", "c", "d"), **limited(limit))
    publish("a", "p", "q", "r", "s")
    message = team.fails(app, "PruneHeld")
    assert (message.startswith("3 orphans"), f"ConfigMap {team.namespace}/b" in message) == (
        True,
        True,
    )
    asked = workflows.settle(app)["status"]["heldOrphans"]
    assert left(team) == list("abcdpqrs")
    [row] = cli("stuck", "-n", team.namespace, "-o", "json").json["items"]
    assert (row["reason"], [each["name"] for each in row["objects"]]) == ("PruneHeld", list("bcd"))

    publish("a", "b", "c", "d", "p", "q")
    cluster.wait_ready(app)
    assert "no orphans" in cli("approve-prune", "app", "-n", team.namespace).err
    publish("a", "b", "c", "d")
    cluster.wait_ready(app)
    cluster.patch(app, {"metadata": {"annotations": {f"{GROUP}/approve-prune": asked}}})
    publish("a")
    team.fails(app, "PruneHeld")
    assert (workflows.settle(app)["status"]["phase"], left(team)) == ("Failed", list("abcd"))

    shown = cli("approve-prune", "app", "-n", team.namespace).out.splitlines()
    assert shown[:3] == [f"ConfigMap {team.namespace}/{name}" for name in "bcd"]
    cluster.wait_ready(app)
    assert left(team) == ["a"]


def test_the_operators_flag_is_the_default_and_a_deletion_is_not_limited(
    cluster, new_operator, namespace, bare_cli
):
    assert "a number or a percentage" in bare_cli("run", "--prune-limit", "many").err
    new_operator("run", "--prune-limit", "0")
    team = Tenant(cluster, namespace)
    app = team.run(*maps("a", "b", "c"))
    team.publish(*maps("a", "b"), **limited(1))
    cluster.wait_ready(app)
    team.publish(*maps("a"))
    team.fails(app, "PruneHeld")
    team.remove(app)
    assert left(team) == []


def test_an_approval_covers_only_what_it_lists(fleet, cluster):
    fleet.start("a", "resumed", more=[DATA], stages=[{"name": "first", "approval": True}])
    cluster.wait_reason(fleet.add("resumed", suspend=True), "Suspended", "Synced")
    fleet.edit("v2")
    fleet.reaches("WaitingForApproval", "Stage first")

    fleet.ask("approve", "--all")
    fleet.reaches("WaitingForApproval", f"may hold data (1): Secret {fleet.namespace}/a-data.")
    fleet.ask("approve")
    fleet.reaches("Complete", stableRevision=2)

    assert "resumed-data" in fleet.fails(fleet.add("resumed"), "PruneHeld")
    assert (left(fleet, "Secret"), fleet.versions()) == (["resumed-data"], ["v2", "v2"])


def test_a_child_keeps_the_data_that_its_parents_trial_drops(fleet, cluster):
    stored = f"{{{{ if .parameters.storage }}}}\n{stream(claim('data'))}{{{{ end }}}}"
    parameters = [{"name": "storage"}]
    cluster.apply(template("db", fleet.namespace, config_map("db"), stored, parameters=parameters))
    healthy = {"match": {"kind": "PersistentVolumeClaim"}, "health": {"current": "true"}}
    cluster.patch(fleet.get("Template", "db"), {"spec": {"objectRules": [healthy]}})
    fleet.start("a", more=[instance("db", fleet.namespace, "db", {"storage": "on"})])
    original = fleet.get("PersistentVolumeClaim", "data")

    fleet.edit("v2", instance("db", fleet.namespace, "db", {"storage": ""}))

    waiting = cluster.wait_until(
        fleet.instance("a"), lambda live: "approve-prune" in live["status"]["gate"]["message"]
    )
    assert waiting["status"]["gate"]["state"] == "Waiting"
    fleet.ask("abort")
    fleet.reaches("RolledBack")
    cluster.wait_ready(fleet.instance("db"))
    assert cluster.get(original) == original


def test_a_revision_on_trial_recreates_no_data_even_with_consent(fleet, diff):
    def stored(mode):
        made = own(claim("data", accessModes=[mode]))
        return annotated(made, apply_policy="Recreate", deletion_policy="Delete")

    healthy = {"match": {"kind": "PersistentVolumeClaim"}, "health": {"current": "true"}}
    fleet.start("a", more=[stored("ReadWriteOnce")], spec={"objectRules": [healthy]})
    original = fleet.get("PersistentVolumeClaim", "a-data")
    proposed = template(
        fleet.namespace,
        "platform",
        stored("ReadWriteMany"),
        rollout=fleet.rollout,
        targetNamespaces=EVERYWHERE,
    )
    assert "never recreated by a revision on trial" in diff(proposed).out

    fleet.cluster.apply(proposed)

    fleet.reaches("Rejected", "may hold data")
    assert fleet.cluster.get(original) == original
