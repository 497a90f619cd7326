"""A rollout fails closed: a missing record, stage or instance lets nothing pass."""

from tests.cluster.support import refusal, touch
from tests.rollouts.support import CANARY, HELD, as_restored, own
from tests.support.cluster import condition
from tests.support.manifests import manifest, secret

DATA = own(secret("data", data={"key": "{{ randAlpha 9 }}"}))


def suspend(fleet, *names, suspends=True):
    for name in names:
        fleet.cluster.patch(fleet.instance(name), {"spec": {"suspend": suspends}})


def test_a_suspended_fleet_waits_and_goes_on_when_it_is_resumed(fleet):
    fleet.start("a", "b", more=[DATA], maxConcurrent=1)
    fleet.edit("slow")
    fleet.reaches("Progressing", "is not current")
    fleet.ask("approve", "--all")

    suspend(fleet, "a", "b")
    fleet.reaches("WaitingForApproval", "all are suspended", stableRevision=1, approval="untried")
    suspend(fleet, "a", "b", suspends=False)

    fleet.reaches("Progressing", "is not current", stableRevision=1, skipped=0)
    assert fleet.versions() == ["slow", "v1"]
    assert all(fleet.find("Secret", f"{name}-data") for name in "ab")


def test_the_first_revision_is_what_a_frozen_fleet_runs(fleet, cluster):
    fleet.edit("v1", rollout=None, mode="off")
    cluster.wait_ready(fleet.add("a"))
    fleet.edit("bad", rollout=None, mode="off")
    cluster.wait_until(
        fleet.instance("a"), lambda live: "newer" in condition(live, "Synced")["message"]
    )

    fleet.rollout = {"stages": [HELD]}
    fleet.edit("bad")

    fleet.reaches("WaitingForApproval", revision=2, stableRevision=1)
    fleet.wait_applied("a", 1)
    fleet.ask("approve")
    fleet.reaches("RolledBack")
    assert fleet.versions() == ["v1"]


def test_in_a_mixed_fleet_each_stays_as_it_is_until_its_turn(fleet, cluster):
    for name, version in (("a", "v1"), ("b", "v2")):
        fleet.edit(version, rollout=None, mode="off")
        cluster.wait_ready(fleet.add(name))

    fleet.rollout = {"stages": [HELD]}
    fleet.edit("v2")

    fleet.reaches("WaitingForApproval", stage="held")
    cluster.wait_reason(fleet.instance("a"), "AwaitingTurn", "Synced")
    assert fleet.versions() == ["v1", "v2"]
    fleet.ask("approve")
    fleet.reaches("Complete", updated=2)
    assert fleet.versions() == ["v2", "v2"]


def test_without_any_record_no_revision_is_stable_and_nobody_moves(fleet, cluster, operator):
    fleet.start("a", stages=[HELD])
    fleet.edit("bad")
    fleet.reaches("WaitingForApproval")

    with operator.paused():
        for record in fleet.records():
            cluster.delete(record)
        cluster.patch_status(fleet.template, {"rollout": None})
        touch(cluster, fleet.instance("a"))
        fleet.add("new")

    fleet.reaches("WaitingForApproval", stableRevision=0)
    cluster.wait_reason(fleet.instance("a"), "AwaitingTurn", "Synced")
    fleet.waits(fleet.instance("new"), "AwaitingTurn")
    assert fleet.versions() == ["v1"]
    fleet.edit("v2")
    fleet.reaches("WaitingForApproval", revision=2)
    fleet.ask("approve")
    fleet.reaches("Complete", stableRevision=2)
    assert fleet.versions() == ["v2", "v2"]


def test_a_full_quota_lets_no_edit_through(fleet, cluster, workflows):
    full = {"hard": {"secrets": "1"}, "used": {"secrets": "1"}}
    quota = manifest("v1", "ResourceQuota", fleet.namespace, "template-operator")
    quota = cluster.apply(quota | {"spec": {"hard": full["hard"]}})
    try:
        cluster.patch_status(quota, full)
        probe = secret("probe", "template-operator")
        cluster.wait_for(lambda: refusal(lambda: cluster.create(probe, dryRun="All")))
        fleet.rollout = {"stages": [HELD]}
        fleet.edit("v1")
        cluster.wait_ready(fleet.add("a"))

        fleet.edit("v2")

        fleet.reaches("Preflight", "exceeded quota")
        settled = workflows.settle(fleet.instance("a"))
        assert (condition(settled, "Synced")["reason"], fleet.versions()) == (
            "AwaitingTurn",
            ["v1"],
        )
    finally:
        cluster.delete(quota)
    fleet.reaches("WaitingForApproval", stableRevision=0)
    assert fleet.versions() == ["v1"]


def test_a_fleet_that_is_restored_without_statuses_gets_no_refused_revision(fleet, cluster):
    fleet.start("a", stages=[HELD])
    fleet.edit("bad")
    fleet.reaches("WaitingForApproval")
    saved = fleet.template, fleet.instance("a"), fleet.get("ConfigMap", "a-main")
    fleet.remove(saved[1])
    fleet.remove(saved[0])
    marks = {key: saved[2]["metadata"][key] for key in ("labels", "annotations")}
    cluster.create(saved[2] | {"metadata": as_restored(saved[2])["metadata"] | marks})

    cluster.create(as_restored(saved[0]))
    fleet.reaches("Complete")
    cluster.create(as_restored(saved[1]))

    fleet.reaches("WaitingForApproval", stage="held")
    cluster.wait_reason(fleet.instance("a"), "AwaitingTurn", "Synced")
    assert fleet.versions() == ["v1"]
    fleet.edit("v2")
    fleet.reaches("WaitingForApproval", revision=3)
    fleet.ask("approve")
    fleet.reaches("Complete")
    assert fleet.versions() == ["v2"]


def test_a_lost_ledger_moves_nobody_and_keeps_the_pause(fleet, cluster, workflows):
    fleet.start("a", "canary", stages=[CANARY | {"soak": "1h"}])
    fleet.edit("v2")
    soaking = fleet.reaches("Soaking")
    fleet.ask("pause")
    fleet.reaches("Paused")

    for record in fleet.records():
        cluster.delete(record)
    workflows.settle(fleet.instance("canary"))
    fleet.add("b")

    fleet.reaches("Paused", id=soaking["id"], total=3)
    assert fleet.wait_applied("b", 1) and fleet.versions() == ["v1", "v1", "v2"]


def test_a_renamed_stage_keeps_its_approval_and_its_soak(fleet):
    fleet.start("a", "canary", stages=[CANARY, HELD | {"soak": "1h"}])
    fleet.edit("v2")
    fleet.reaches("WaitingForApproval")

    fleet.rollout["stages"][1]["name"] = "renamed"
    fleet.edit("v2")

    fleet.reaches("WaitingForApproval")
    assert fleet.versions() == ["v1", "v2"]
    fleet.ask("approve")
    fleet.reaches("Soaking", updated=2, stableRevision=1)


def test_a_canary_that_is_still_starting_excuses_no_second_edit(fleet):
    fleet.start("a", "canary", stages=[CANARY])
    fleet.edit("slow")
    fleet.reaches("Progressing", "is not current")

    fleet.edit("bad")

    fleet.reaches("RolledBack", revision=3, failed=1, unhealthyBefore=0)
    assert fleet.versions() == ["v1", "v1"]


def test_nobody_gets_a_turn_while_a_canary_is_down(fleet, cluster):
    fleet.start("a", "b", "canary", stages=[CANARY, HELD])
    fleet.edit("slow")
    fleet.reaches("Progressing", "is not current")
    fleet.mark("canary", "go")
    fleet.reaches("WaitingForApproval", updated=1)

    fleet.mark("canary", "go", None)
    fleet.reaches("WaitingForApproval", updated=0)
    fleet.ask("approve")

    fleet.reaches("Progressing", f"gives no turn while waiting for {fleet.namespace}/canary")
    assert fleet.versions() == ["v1", "v1", "slow"]
    fleet.mark("canary", "go")
    cluster.wait_for(lambda: fleet.versions() == ["slow"] * 3)


def test_trimming_the_history_breaks_no_instance_that_sets_a_dropped_parameter(
    fleet, cluster, workflows
):
    fleet.rollout = {"historyLimit": 0}
    fleet.edit("v1", parameters=[{"name": "legacy", "value": "x"}])
    fleet.add("a", {"legacy": "y"})
    fleet.wait_applied("a", 1)

    for revision in (2, 3):
        fleet.edit(f"v{revision}")
        status = fleet.reaches("Complete", revision=revision, updated=1)

    assert status["preflight"]["droppedParameters"] == [f"{fleet.namespace}/a sets legacy"]
    assert f"{fleet.namespace}/a sets legacy" in fleet.ask("status")
    assert [each["revision"] for each in status["history"]] == [3]
    for record in fleet.records():
        cluster.delete(record)
    assert workflows.settle(fleet.instance("a"))["status"]["phase"] == "Ready"
