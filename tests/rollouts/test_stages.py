"""The course of a rollout: preflight, stages, soak, approval, and failure."""

from tests.cluster.support import uid, version
from tests.histories.temporal import Temporal
from tests.rollouts.support import CANARY, main, own
from tests.support.cluster import condition
from tests.support.manifests import config_map, instance, template


def test_stages_go_in_order_with_soak_and_approval(fleet, cluster, workflows):
    early = {"name": "early", "count": "25%", "approval": True}
    first = fleet.start("a", "b", "c", "canary", stages=[CANARY | {"soak": "1h"}, early])
    assert (first["revision"], first["stableRevision"], fleet.holds("RolledOut")) == (1, 1, "True")
    # A signal from the first rollout may still be on its way, and this one comes after it.
    untouched = version(workflows.settle(fleet.instance("c")))

    fleet.edit("v2", own(config_map("extra")))
    status = fleet.reaches("Soaking", stage="canary", updated=1, total=4)
    assert fleet.versions() == ["v1", "v1", "v1", "v2"]
    summary = {"instances": 4, "created": 4, "changed": 4, "deleted": 0, "failingAlready": 0}
    assert (status["preflight"], version(fleet.instance("c"))) == (summary, untouched)
    assert (fleet.holds("RolledOut"), fleet.holds("Reconciling")) == ("False", "True")
    assert "nothing to approve" in fleet.command("approve").err

    fleet.rollout["stages"][0]["soak"] = "1s"  # Settings hold at once, and are no revision.
    fleet.edit("v2", own(config_map("extra")))
    fleet.reaches("WaitingForApproval", stage="early", revision=2, id=status["id"])
    assert fleet.versions() == ["v1", "v1", "v1", "v2"]
    fleet.ask("approve")
    done = fleet.reaches("Complete", stableRevision=2, updated=4)

    stages = [(stage["name"], stage["total"]) for stage in done["stages"]]
    assert (stages, fleet.versions()) == ([("canary", 1), ("early", 1), ("rest", 2)], ["v2"] * 4)
    written = [fleet.get("ConfigMap", f"{name}-main") for name in ("canary", "a", "b")]
    assert written == sorted(written, key=lambda each: int(version(each)))
    assert (fleet.holds("RolledOut"), fleet.holds("Reconciling")) == ("True", None)
    events = cluster.list("v1/Event", "platform")
    reasons = {e["reason"] for e in events if e["involvedObject"]["uid"] == uid(fleet.template)}
    assert {"Soaking", "WaitingForApproval", "Complete"} <= reasons


def test_a_namespace_selector_and_one_that_takes_nobody(fleet, cluster, new_namespace):
    by_namespace = {"name": "ring", "namespaceSelector": {"matchLabels": {"ring": "0"}}}
    fleet.start("a", stages=[by_namespace, CANARY])
    ring = new_namespace(labels={"ring": "0"})
    cluster.wait_ready(cluster.apply(instance("z", ring, fleet.template)))

    fleet.edit("v2")
    fleet.reaches("WaitingForApproval", "it takes no instance", stage="canary", updated=1)
    assert fleet.versions() == ["v1"]
    fleet.ask("approve")
    fleet.reaches("Complete", updated=2)


def test_no_more_than_max_concurrent_are_unfinished_and_a_pause_holds_the_rest(fleet):
    fleet.start("a", "b", "c", "d", maxConcurrent="50%")
    fleet.edit("slow")
    fleet.cluster.wait_for(lambda: fleet.versions() == ["slow", "slow", "v1", "v1"])
    fleet.reaches("Progressing", "is not current, by its health rule", updated=0)
    fleet.mark("a", "go")
    fleet.cluster.wait_for(lambda: fleet.versions() == ["slow", "slow", "slow", "v1"])

    fleet.ask("pause")
    fleet.reaches("Paused")
    for name in "bc":
        fleet.mark(name, "go")
    fleet.reaches("Paused", updated=3)
    assert fleet.versions()[3] == "v1"
    fleet.ask("resume")
    fleet.cluster.wait_for(lambda: fleet.versions()[3] == "slow")


def test_preflight_rejects_what_would_fail_and_touches_nobody(fleet, cluster):
    strict = {"parameters": [{"name": "size", "type": "number", "value": 1}]}
    fleet.start("a", "b", "canary", stages=[CANARY], spec=strict)
    cluster.wait_reason(fleet.add("failing", {"size": "large"}), "InvalidParameter")
    only_for_b = '{{ if eq .instance.name "b" }}{{ fail "not for b" }}{{ end }}'

    fleet.edit("v2", only_for_b, **strict)

    status = fleet.reaches("Rejected", "not for b", failed=1, stableRevision=1, stalled=True)
    assert [each["instance"] for each in status["failures"]] == [f"{fleet.namespace}/b"]
    assert (status["preflight"]["failingAlready"], fleet.versions()) == (1, ["v1"] * 3)
    assert (fleet.holds("Stalled"), fleet.command("status", "--watch").code) == ("True", 1)

    fleet.rollout["maxFailures"] = 1
    fleet.edit("v2", only_for_b, **strict)
    fleet.reaches("Rejected")
    fleet.ask("retry")
    fleet.reaches("Complete", revision=2, updated=2, failed=1, unhealthyBefore=1)
    assert fleet.versions() == ["v2", "v1", "v2"]


def test_a_bad_revision_stops_at_the_canary_and_is_rolled_back(fleet, operator):
    fleet.start("a", "b", "canary", stages=[CANARY])
    others = [fleet.get("ConfigMap", f"{name}-main") for name in "ab"]

    published = fleet.edit("bad")

    result = fleet.command("status", "--watch")
    assert (result.code, "RolledBack (1 is stable)" in result.out) == (1, True)
    [failure] = fleet.reaches("RolledBack", revision=2, updated=0, failed=1)["failures"]
    assert (failure["instance"], failure["reason"]) == (f"{fleet.namespace}/canary", "Degraded")
    assert (failure["message"] in result.out, fleet.versions()) == (True, ["v1"] * 3)
    assert [fleet.cluster.get(each) for each in others] == others
    assert fleet.template["spec"] == published["spec"]
    assert fleet.wait_applied(fleet.add("new")["metadata"]["name"], 1)
    metric = f'phase="RolledBack",stalled="true",template_name="{fleet.namespace}"'
    assert metric in operator.get("/metrics")[1]

    fleet.edit("fixed")
    assert fleet.command("status", "--watch", "--timeout", "90s").code == 0
    assert fleet.versions() == ["fixed"] * 4


def test_halt_releases_no_more_and_abort_rolls_back(fleet):
    fleet.start("a", "b", "c", "d", maxConcurrent=1, maxFailures="25%", onFailure="Halt")
    fleet.edit("bad")
    halted = fleet.reaches("Halted", failed=2)
    assert fleet.versions() == ["bad", "bad", "v1", "v1"]

    fleet.ask("retry")  # What this revision has broken is not excused as unhealthy before.
    fleet.cluster.wait_for(lambda: fleet.reaches("Halted", failed=2)["id"] != halted["id"])
    assert fleet.versions() == ["bad", "bad", "v1", "v1"]
    fleet.ask("abort")
    fleet.reaches("RolledBack", "It was aborted")
    assert fleet.versions() == ["v1"] * 4


def test_a_failed_pass_and_a_missed_deadline_both_count(fleet):
    fleet.start("a", preflight=False, progressDeadline="1s")
    fleet.edit(None, main("v2") | {"typo": True})
    assert fleet.reaches("RolledBack")["failures"][0]["reason"] == "ApplyFailed"
    fleet.edit("slow")
    [failure] = fleet.reaches("RolledBack", revision=3)["failures"]
    assert (failure["reason"], fleet.versions()) == ("ProgressDeadlineExceeded", ["v1"])


def test_an_earlier_stage_counts_during_a_soak_and_a_failed_rollback_says_for_whom(fleet):
    fleet.start("a", "b", "canary", stages=[CANARY, {"name": "early", "count": 1, "soak": "1h"}])
    fleet.edit("v2")
    fleet.reaches("Soaking", stage="early")

    fleet.mark("canary", "sick")

    fleet.reaches("RollingBack")
    fleet.rollout["progressDeadline"] = "1s"
    fleet.edit("v2")
    fleet.reaches("RollingBack", f"fails for {fleet.namespace}/canary", stalled=True)
    assert fleet.command("status", "--watch").code == 1
    fleet.mark("canary", "sick", None)
    fleet.reaches("RolledBack")
    assert fleet.versions() == ["v1"] * 3


def test_approve_all_skips_the_remaining_approvals_and_soaks(fleet):
    stages = [CANARY | {"soak": "1h"}, {"name": "early", "count": 1, "approval": True}]
    fleet.start("a", "b", "canary", stages=stages)
    fleet.edit("v2")
    fleet.reaches("Soaking")
    assert "has not ended within 1s" in fleet.command("status", "-w", "--timeout", "1s").err
    fleet.ask("approve", "--all")
    fleet.reaches("Complete", updated=3)


def test_one_that_was_unhealthy_before_gets_the_revision_and_proves_nothing(fleet, cluster):
    fleet.start("a", "canary", stages=[CANARY])
    fleet.mark("canary", "sick")
    cluster.wait_reason(fleet.instance("canary"), "Degraded", "Healthy")

    fleet.edit("v2")

    fleet.reaches("WaitingForApproval", "proves nothing", failed=0, unhealthyBefore=1)
    assert fleet.versions() == ["v1", "v2"]
    fleet.mark("canary", "sick", None)
    fleet.reaches("Complete", updated=2)


def test_deleted_and_suspended_ones_are_skipped_and_a_new_one_joins_the_last_stage(fleet, cluster):
    stages = [
        CANARY,
        {"name": "second", "count": 3},
        {"name": "third", "count": 1, "approval": True},
    ]
    fleet.start("a", "b", "c", "d", "canary", stages=[CANARY | {"soak": "1h"}, *stages[1:]])
    fleet.edit("v2")
    fleet.reaches("Soaking")
    fleet.remove(fleet.instance("a"))
    cluster.wait_reason(fleet.add("b", suspend=True), "Suspended", "Synced")
    fleet.add("canary-new")
    fleet.wait_applied("canary-new", 1)

    fleet.rollout["stages"] = stages
    fleet.edit("v2")
    fleet.reaches("WaitingForApproval", stage="third", skipped=2, updated=2)
    resumed = cluster.wait_reason(fleet.add("b", suspend=False), "SyncActive", "Synced")
    assert (resumed["status"]["appliedRevision"], fleet.versions()[0]) == (1, "v1")

    fleet.ask("approve")
    status = fleet.reaches("Complete", total=6, skipped=2, updated=4)
    assert (status["stages"][-1]["name"], fleet.versions()) == ("rest", ["v2"] * 5)


def test_a_frozen_fleet_is_never_said_to_be_rolled_out(fleet):
    fleet.start("a", stages=[CANARY], spec={"mode": "off"})
    fleet.edit("v2", mode="off")
    fleet.reaches("WaitingForApproval", "sync.mode is off", stableRevision=1, stalled=True)
    assert fleet.command("status", "--watch").code == 1

    fleet.ask("approve")
    fleet.reaches("Complete", "no instance has been updated, as sync.mode is off", skipped=1)
    fleet.add("b")
    fleet.wait_applied("b", 2)
    assert (fleet.versions(), condition(fleet.instance("a"), "Synced")["reason"]) == (
        ["v1", "v2"],
        "Frozen",
    )


def test_a_parent_without_a_rollout_changes_its_childrens_parameters_at_once(fleet, cluster):
    sized = {"parameters": [{"name": "size", "value": "1"}]}
    fleet.rollout = {"stages": [{"name": "all", "approval": True}]}
    child = instance(
        "child", fleet.namespace, fleet.edit(None, main("{{ .parameters.size }}"), **sized)
    )

    for size in "23":
        child["spec"]["parameters"] = [{"name": "size", "value": size}]
        cluster.apply(template("parent", fleet.namespace, child))
        cluster.apply(instance("parent", fleet.namespace, "parent"))
        cluster.wait_for(lambda size=size: fleet.versions() == [size])


def test_temporals_ui_shows_the_stage_the_wait_and_the_failures(stack, fleet):
    temporal = Temporal(stack.temporal.address)
    fleet.start(
        "a", "b", "canary", stages=[CANARY, {"name": "early", "approval": True}], maxFailures=1
    )
    workflow = fleet.template | {"kind": "Rollout"}
    fleet.edit("v2")
    fleet.reaches("WaitingForApproval")

    fleet.mark("canary", "sick")

    said = (
        "at stage **early**",
        "rollout approve",
        f"`{fleet.namespace}/canary` `Degraded: ConfigMap",
    )
    fleet.cluster.wait_for(lambda: all(each in temporal.details(workflow) for each in said))
