"""An edit of a set with a rollout is a revision."""

import json
from datetime import UTC, datetime, timedelta

from tests.sets.support import SETTINGS, size
from tests.support.cluster import condition
from tests.support.manifests import config_map, secret
from tests.support.receiver import Receiver

CANARY = {"name": "canary", "namespaceSelector": {"matchLabels": {"tier": "canary"}}}
STAGED = {"minSoak": "0s", "stages": [CANARY, {"name": "held", "approval": True}]}


def start(tenants, rollout=STAGED):
    tenants.start("abc", parameters=size("one"))
    tenants.join("a", tier="canary")
    tenants.edit(rollout=rollout)
    tenants.reaches("Complete")


def test_an_edit_goes_in_stages_and_a_newcomer_gets_the_stable_revision(tenants, cluster):
    start(tenants)

    tenants.edit(parameters=size("two"))
    status = tenants.reaches("WaitingForApproval", updated=1)
    tenants.join("d")
    tenants.wait_sizes("abcd", "two", "one", "one", "one")
    assert status["preflight"]["changed"] == 3
    assert condition(cluster.get(tenants.ref), "RolledOut")["status"] == "False"

    assert f"set/{tenants.name} revision 2 approved" in tenants.ask("rollout", "approve")
    assert "Revision 2: Complete" in tenants.ask("rollout", "status", "--watch")
    assert tenants.sizes("abcd") == ["two"] * 4
    assert "+" in tenants.ask("rollout", "history", "--revision", "2")

    tenants.ask("rollout", "undo")
    tenants.reaches("WaitingForApproval")
    tenants.ask("rollout", "abort")
    tenants.reaches("RolledBack", "aborted")
    tenants.wait_sizes("abcd", *["two"] * 4)


def test_a_bad_value_is_rolled_back_at_the_canary(tenants):
    start(tenants)
    others = [tenants.settings(member) for member in "bc"]

    tenants.edit(parameters=size("bad"))
    status = tenants.reaches("RolledBack")

    assert [each["instance"] for each in status["failures"]] == [tenants.place("a")]
    assert tenants.sizes("a") == ["one"] and [tenants.settings(m) for m in "bc"] == others


def test_a_value_that_the_template_refuses_reaches_nobody(tenants):
    start(tenants)
    before = [tenants.instance(member)["spec"] for member in "abc"]

    tenants.edit(parameters=[{"name": "unknown", "value": "1"}])
    status = tenants.reaches("Rejected")

    assert {each["reason"] for each in status["failures"]} == {"InvalidParameter"}
    assert [tenants.instance(member)["spec"] for member in "abc"] == before


def test_an_edit_that_adds_the_rollout_is_rolled_out_too(tenants):
    tenants.start("ab", parameters=size("one"))
    tenants.join("a", tier="canary")

    tenants.edit(parameters=size("two"), rollout=STAGED)

    tenants.reaches("WaitingForApproval", updated=1)
    assert tenants.sizes("ab") == ["two", "one"]


def test_a_new_set_with_a_rollout_reaches_all_at_once(tenants):
    tenants.start("ab", parameters=size("one"), rollout=STAGED)
    assert tenants.reaches("Complete")["stableRevision"] == 1


def test_the_rollouts_of_a_template_and_its_set_wait_for_each_other(tenants, cluster):
    def has_extra(member):
        return cluster.find("ConfigMap", "extra", tenants.home(member)) is not None

    published = tenants.publish(SETTINGS, rollout=STAGED)
    start(tenants)
    tenants.reaches("Complete", of=published)
    tenants.edit(parameters=size("two"))
    tenants.reaches("WaitingForApproval")

    tenants.publish(SETTINGS, config_map("extra"), rollout=STAGED)
    tenants.reaches("Preflight", f"TemplateInstanceSet platform/{tenants.name}", of=published)
    assert not has_extra("a")
    tenants.ask("rollout", "approve")
    tenants.reaches("Complete")
    tenants.reaches("WaitingForApproval", of=published)

    tenants.edit(parameters=size("three"))
    tenants.reaches("Preflight", f"Template platform/{tenants.name}")
    assert tenants.sizes("abc") == ["two"] * 3 and list(map(has_extra, "ab")) == [True, False]
    assert tenants.cli("rollout", "approve", tenants.name, "-n", "platform").code == 0
    tenants.reaches("WaitingForApproval")
    assert tenants.sizes("ab") == ["three", "two"] and has_extra("b")


def test_a_pin_stays_and_is_counted_and_the_sets_controls_work(tenants, cluster):
    published = tenants.publish(SETTINGS, rollout={})
    start(tenants)
    tenants.reaches("Complete", of=published)
    cluster.wait_until(tenants.instance("a"), lambda live: live["status"]["appliedRevision"])
    assert tenants.cli("pin", tenants.name, "-n", tenants.home("a")).code == 0
    later = datetime.now(UTC) + timedelta(hours=12)
    closed = {"kind": "allow", "schedule": f"0 {later:%H} * * *", "duration": "1h"}

    with Receiver() as receiver:
        cluster.apply(secret(tenants.name, "platform", {"address": receiver.url}))
        notify = [{"secretRef": {"name": tenants.name}, "phases": ["WaitingForWindow"]}]
        tenants.edit(parameters=size("two"), rollout={"windows": [closed], "notify": notify})
        [(_, body, _)] = cluster.wait_for(lambda: receiver.posts)
    assert tenants.cli(*json.loads(body)["command"].split()[1:]).code == 0

    tenants.reaches("Complete", revision=2)
    tenants.shows("Reconciled", ready=3, pinned=1)
    assert tenants.sizes("abc") == ["two"] * 3
    assert tenants.instance("a")["spec"]["templateRef"]["revision"] == 1
