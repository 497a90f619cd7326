"""Preflight judges a revision as a pass would, and excuses no instance that is Ready."""

from tests.rollouts.support import HEALTH, own
from tests.support.manifests import secret, stateful_set


def test_a_generated_value_makes_no_ready_instance_failing_already(fleet):
    login = own(secret("login", data={"password": "{{ randAlphaNum 16 }}"}, immutable=True))
    fleet.start("a", "b", more=[login])
    fleet.edit("v2", login)
    assert fleet.reaches("Complete")["preflight"].get("failingAlready", 0) == 0

    fleet.edit("v3", login, '{{ fail "a slip" }}')
    assert fleet.reaches("Rejected", "a slip")["preflight"].get("failingAlready", 0) == 0


def test_a_ready_instance_whose_updates_are_refused_rejects_the_revision(fleet, webhook):
    rules = [HEALTH, {"match": {"kind": "StatefulSet"}, "health": {"current": "true"}}]
    fleet.start("a", more=[own(stateful_set("db"))], spec={"objectRules": rules})
    webhook.reject_writes("a-db")
    fleet.edit("v2", own(stateful_set("db", image="db:2")), objectRules=rules)
    fleet.reaches("Rejected")
    assert fleet.versions() == ["v1"]


def test_an_instance_that_lacks_its_dependency_fails_no_sound_revision(fleet, cluster):
    fleet.start("a", "b", "base", progressDeadline="5s")
    cluster.wait_ready(fleet.add("b", dependsOn=[{"name": "base"}]))
    fleet.remove(fleet.instance("base"))

    fleet.edit("v2")
    fleet.reaches("Complete")
    assert fleet.versions() == ["v2", "v1"]

    fleet.add("base")
    fleet.wait_applied("b", 2)


def test_an_abort_does_not_wait_for_a_dry_run_that_hangs(fleet, webhook, workflows):
    fleet.start("a")
    webhook.hang("a-main")
    fleet.edit("v2")
    fleet.reaches("Preflight", revision=2)

    fleet.ask("abort")

    fleet.reaches("RolledBack", "It was aborted")
    events = workflows.events(fleet.template | {"kind": "Rollout"})
    assert any(e.HasField("activity_task_cancel_requested_event_attributes") for e in events)
    assert fleet.versions() == ["v1"]
