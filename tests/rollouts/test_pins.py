"""An instance that is held on one revision."""

from tests.rollouts.support import HELD, as_restored, main, own
from tests.support.cluster import condition
from tests.support.manifests import secret


def pin(fleet, name, revision):
    patch = {"spec": {"templateRef": {"revision": revision}}}
    return fleet.cluster.patch(fleet.instance(name), patch)


def force_delete(fleet):
    """A Template that is in use keeps its finalizer."""
    fleet.cluster.delete(old := fleet.template)
    fleet.cluster.patch(old, {"metadata": {"finalizers": None}})
    fleet.cluster.wait_gone(old)


def run(fleet, *arguments):
    return fleet.cli(*arguments, "-n", fleet.namespace)


def test_it_keeps_its_revision_with_its_drift_repaired_and_its_parameters_applied(fleet, cluster):
    sized = {"parameters": [{"name": "size", "value": "small"}]}
    fleet.start("a", "b", spec=sized, historyLimit=0)
    fleet.edit(None, main("v2", size="{{ .parameters.size }}"), **sized)
    fleet.reaches("Complete", revision=2)
    assert run(fleet, "pin", "a").out == "templateinstance/a pinned to revision 2\n"

    for number in (3, 4):
        fleet.edit(f"v{number}", **sized)
        status = fleet.reaches("Complete", revision=number, updated=1, pinned=1, skipped=0)
    assert [each["revision"] for each in status["history"]] == [2, 4]
    assert "1 pinned" in fleet.ask("status")
    for record in fleet.records():
        cluster.delete(record)
    cluster.patch(fleet.instance("a"), {"spec": {"parameters": [{"name": "size", "value": "big"}]}})
    fleet.wait_data("a-main", {"key": "value", "size": "big"})
    cluster.delete(fleet.get("ConfigMap", "a-main"))
    fleet.wait_data("a-main", {"key": "value", "size": "big"})
    assert fleet.versions() == ["v2", "v4"]
    assert condition(fleet.instance("a"), "Pinned")["status"] == "True"

    assert run(fleet, "unpin", "a").code == 0
    assert "pin" not in fleet.wait_applied("a", 4)["status"]


def test_only_a_revision_that_has_been_stable_can_be_pinned(fleet):
    fleet.start("a", "b", stages=[HELD])
    fleet.edit("v2")
    digest = fleet.reaches("WaitingForApproval")["history"][-1]["digest"]

    assert "are 1" in run(fleet, "pin", "a", "--revision", "2").err
    for wanted in (2, 9, digest):
        assert "has never been stable" in fleet.fails(pin(fleet, "a", wanted), "RevisionNotFound")
    assert fleet.versions() == ["v1", "v1"]

    fleet.ask("approve")
    assert fleet.wait_applied("a", 2)["status"]["pin"]["digest"] == digest


def test_a_number_means_nothing_for_a_new_template_of_that_name(fleet, cluster):
    fleet.start("a")
    cluster.wait_reason(pin(fleet, "a", 1), "Pinned", "Pinned")
    force_delete(fleet)

    fleet.edit("v2")
    fleet.reaches("WaitingForApproval", "pinned")
    fleet.ask("approve")
    fleet.reaches("Complete", stableRevision=1)

    cluster.wait_for(
        lambda: "another Template" in fleet.fails(fleet.instance("a"), "RevisionNotFound")
    )
    assert fleet.versions() == ["v1"]


def test_a_pin_outlives_a_restore_of_the_template(fleet, cluster, operator):
    fleet.start("a", "b")
    cluster.wait_reason(pin(fleet, "a", 1), "Pinned", "Pinned")
    fleet.edit("v2")
    fleet.reaches("Complete", revision=2)
    backup, copies = fleet.template, fleet.copies()
    force_delete(fleet)
    cluster.wait_for(lambda: not fleet.copies())

    with operator.paused():
        for each in copies:
            cluster.create(as_restored(each))
        cluster.patch_status(cluster.create(as_restored(backup)), backup["status"])

    cluster.delete(fleet.get("ConfigMap", "a-main"))
    cluster.wait_for(lambda: fleet.versions() == ["v1", "v2"])
    assert cluster.wait_reason(fleet.instance("a"), "Reconciled")["status"]["appliedRevision"] == 1


def test_a_pin_before_the_oldest_revision_no_longer_holds(fleet, cluster):
    fleet.start("a", "b")
    pin(fleet, "a", 1)
    fleet.edit("v2")
    fleet.reaches("Complete", revision=2, pinned=1)

    fleet.rollout |= {"oldestRevision": 2, "historyLimit": 0}
    fleet.edit("v2")

    assert "no longer supported" in fleet.fails(fleet.wait_applied("a", 2), "PinExpired", "Pinned")
    fleet.edit("v3")
    fleet.reaches("Complete", revision=3, updated=2, pinned=0)
    assert fleet.instance("a")["spec"]["templateRef"]["revision"] == 1


def test_pinning_and_unpinning_delete_no_data(fleet, cluster):
    def data(name):
        return own(secret(name, data={"key": "{{ randAlpha 9 }}"}))

    fleet.start("a", "b", more=[data("old")])
    pin(fleet, "a", 1)
    fleet.edit("v2", data("new"))
    fleet.reaches("WaitingForApproval", "b-old")
    fleet.ask("approve")
    fleet.reaches("Complete")

    assert "a-old" in fleet.fails(pin(fleet, "a", None), "PruneHeld")
    assert "b-new" in fleet.fails(pin(fleet, "b", 1), "PruneHeld")
    assert fleet.find("Secret", "a-old") and fleet.find("Secret", "b-new")


def test_without_a_rollout_a_pin_applies_nothing(fleet):
    fleet.start("a")
    pin(fleet, "a", 1)
    fleet.edit("v2", rollout=None)
    assert "has no rollout" in fleet.fails(fleet.instance("a"), "RevisionNotFound")
    assert fleet.versions() == ["v1"]
