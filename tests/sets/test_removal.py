"""When a set removes an instance, and when it must not."""

import re

import pytest

from tests.cluster.support import uid
from tests.sets.support import AT_ONCE, PATIENCE, SETTINGS
from tests.support.manifests import GROUP, claim


def held(status):
    return {each["instance"] for each in status["departures"] if "held" in each}


def test_a_member_that_returns_in_time_loses_nothing(tenants, operator):
    made = tenants.start("ab")

    tenants.leave("a")
    status = tenants.shows("Reconciled", "has left", members=1, leaving=1)
    [departure] = status["departures"]
    tenants.cluster.wait_for(lambda: tenants.set_events("MembersLeaving"))
    assert departure["instance"] == tenants.place("a")
    assert departure["until"] in tenants.set_events("MembersLeaving")[0]

    operator.restart()
    tenants.edit(labels={"edited": "true"})
    assert tenants.shows("Reconciled", leaving=1)["departures"] == [departure]
    assert tenants.instance("a")["metadata"]["labels"] == made[0]["metadata"]["labels"]
    tenants.join("a")
    tenants.shows("Reconciled", members=2, ready=2, leaving=0)
    assert tenants.are_intact(made)


def test_a_member_that_left_while_nobody_watched_gets_its_grace_period(tenants, operator):
    gone, stays = tenants.start("ab", removal={"gracePeriod": "4s"})
    operator.stop()
    tenants.leave("a")
    operator.start()

    # The status tells of it for only those seconds, but the Event stays.
    [told] = tenants.cluster.wait_for(lambda: tenants.set_events("MembersLeaving"))
    until = re.search(r"until (\S+Z)", told)[1]
    tenants.cluster.wait_gone(gone)

    tenants.shows("Reconciled", members=1, leaving=0)
    [removed] = tenants.cluster.wait_for(
        lambda: [
            each
            for each in tenants.cluster.list("Event", "platform")
            if each["reason"] == "MembersRemoved" and tenants.place("a") in each["message"]
        ]
    )
    assert removed["firstTimestamp"] >= until and tenants.are_intact([stays])
    assert tenants.cluster.find("ConfigMap", "settings", tenants.home("a")) is None


def test_a_grace_period_ends_though_the_survey_that_began_it_was_lost(tenants, proxy, new_operator):
    new_operator("watcher")
    worker = new_operator("worker", kubeconfig=proxy.kubeconfig)
    gone, stays = tenants.start("ab", removal={"gracePeriod": "2s"})
    announced = []

    def hold_the_event(call):
        """It is sent once the roster has the departure."""
        if b"MembersLeaving" in call.body:
            announced.append(call)
            return proxy.hold
        return None

    proxy.rule = hold_the_event
    tenants.leave("a")
    tenants.cluster.wait_for(lambda: announced)
    worker.kill()
    new_operator("worker")

    tenants.cluster.wait_gone(gone, timeout=PATIENCE)
    assert tenants.are_intact([stays])


def test_a_typo_in_the_selector_removes_nobody(tenants):
    made = tenants.start("ab", removal=AT_ONCE)

    tenants.edit(generators=[{"namespaces": {"selector": {"matchLabels": {"typo": "true"}}}}])
    status = tenants.shows("PruneHeld", "all members are leaving", members=0, leaving=2)

    assert held(status) == set(map(tenants.place, "ab")) and tenants.are_intact(made)
    tenants.edit(generators=[tenants.selected])
    assert "heldRemovals" not in tenants.shows("Reconciled", ready=2, leaving=0)
    assert tenants.are_intact(made)


def test_those_that_leave_one_by_one_count_together_and_an_approval_is_for_them_alone(tenants):
    made = tenants.start("abcdefg")
    for count, member in enumerate("abc", start=1):
        tenants.leave(member)
        assert "heldRemovals" not in tenants.shows("Reconciled", leaving=count)
    tenants.leave("d")
    request = tenants.shows("PruneHeld", "removal.limit", leaving=4)["heldRemovals"]

    tenants.leave("e")
    tenants.shows("PruneHeld", leaving=5)
    stale = {"metadata": {"annotations": {f"{GROUP}/approve-prune": request}}}
    tenants.cluster.patch(tenants.ref, stale)
    tenants.edit(removal=AT_ONCE)
    assert len(held(tenants.shows("PruneHeld", leaving=5))) == 5
    assert tenants.are_intact(made)

    shown = tenants.ask("approve-prune")
    assert [member for member in "abcdefg" if tenants.place(member) in shown] == list("abcde")
    for each in made[:5]:
        tenants.cluster.wait_gone(each)
    tenants.shows("Reconciled", members=2, leaving=0)
    assert tenants.are_intact(made[5:])


def test_an_instance_that_may_hold_data_goes_only_after_an_approval(tenants, cluster):
    tenants.publish(SETTINGS, claim("records"))
    leaver, _ = tenants.start("ab", removal=AT_ONCE)

    tenants.leave("a")
    tenants.shows("PruneHeld", "may hold data", leaving=1)
    assert tenants.are_intact([leaver])

    assert "records" in tenants.ask("approve-prune")
    cluster.wait_gone(leaver)
    tenants.shows("Reconciled", members=1, leaving=0)


def test_deleted_namespaces_count_towards_no_limit(tenants, cluster):
    made = tenants.start("abcde", removal=AT_ONCE)

    for member in "abcd":
        cluster.delete("Namespace", tenants.home(member))

    for member in "abcd":
        cluster.wait_gone("Namespace", tenants.home(member), timeout=90)
    tenants.shows("Reconciled", members=1, ready=1, failed=0, leaving=0)
    assert tenants.are_intact(made[4:]) and not tenants.set_events("PruneHeld")


@pytest.mark.parametrize("listed", ["/api/v1/namespaces", "/v2alpha1/templateinstances"])
def test_a_listing_that_fails_removes_nobody(tenants, proxy, new_operator, listed):
    new_operator("run", kubeconfig=proxy.kubeconfig)
    made = tenants.start("ab", removal=AT_ONCE)

    proxy.rule = lambda call: (
        proxy.forbid if call.path.endswith(listed) and not call.is_watch else None
    )
    tenants.leave("a")
    tenants.shows("SurveyFailed", "Nobody is removed")
    assert tenants.are_intact(made)

    proxy.heal()
    tenants.cluster.wait_gone(made[0], timeout=90)
    assert tenants.are_intact(made[1:])


def test_a_lost_roster_starts_the_grace_period_again_and_keeps_a_hold(tenants, cluster):
    made = tenants.start("abcdefghij", removal=AT_ONCE)
    only = {"key": "kubernetes.io/metadata.name", "operator": "In"}
    only["values"] = list(map(tenants.home, "abcdef"))
    tenants.edit(generators=[{"namespaces": {"selector": {"matchExpressions": [only]}}}])
    tenants.shows("PruneHeld", leaving=4)

    roster = f"template-operator-roster-{uid(cluster.get(tenants.ref))}"
    cluster.delete("Secret", roster, "template-operator")
    tenants.edit(labels={"edited": "true"})

    status = tenants.shows("PruneHeld", "more members are leaving than", leaving=4)
    assert len(held(status)) == 4 and tenants.are_intact(made)

    only["values"] = list(map(tenants.home, "abcdefghi"))
    tenants.edit()
    tenants.shows("Reconciled", members=9, leaving=0)
    assert tenants.are_intact(made[:9])


def test_a_roster_that_only_the_status_misses_is_made_again(tenants, cluster):
    """A change of the Template reaches the set as a new count, which needs no write of its own."""
    tenants.start("ab")
    roster = f"template-operator-roster-{uid(cluster.get(tenants.ref))}"
    cluster.delete("Secret", roster, "template-operator")

    tenants.publish("{{ fail `broken` }}")

    tenants.shows("MembersFailed", failed=2)
    assert cluster.find("Secret", roster, "template-operator")


def test_a_namespace_that_it_created_outlives_the_member_and_the_set(tenants, cluster):
    def listing(members):
        return [{"list": {"elements": [{"namespace": tenants.home(m)} for m in members]}}]

    options = {"createNamespaces": True, "deletionPolicy": "Delete", "removal": AT_ONCE}
    tenants.edit(generators=listing("ab"), **options)
    tenants.shows("Reconciled", ready=2)

    tenants.edit(generators=listing("b"))
    cluster.wait_for(lambda: tenants.instance("a") is None)
    tenants.remove(tenants.ref)

    assert tenants.instance("b") is None
    assert cluster.find("ConfigMap", "settings", tenants.home("b")) is None
    phases = [cluster.get("Namespace", tenants.home(m))["status"]["phase"] for m in "ab"]
    assert phases == ["Active", "Active"]


def test_the_instances_of_a_deleted_set_stay_and_a_new_set_takes_them_back(tenants, cluster):
    made = tenants.start("ab")
    old = uid(cluster.get(tenants.ref))

    tenants.remove(tenants.ref)

    assert tenants.are_intact(made)
    assert f"{GROUP}/set-name" not in tenants.instance("a")["metadata"].get("labels", {})
    assert cluster.list("Secret", "template-operator", f"{GROUP}/revisions={old}") == []
    policies = cluster.list("ValidatingAdmissionPolicy")
    assert not [each for each in policies if old in each["metadata"]["name"]]
    tenants.start("ab")
    assert tenants.are_intact(made)


def test_a_protected_instance_stays_whatever_is_approved(tenants, cluster):
    own = {"templateRef": {"name": tenants.name}, "deletionProtection": True}
    for member in "ab":
        tenants.join(member)
    protecting = tenants.manifest(removal=AT_ONCE)
    cluster.apply(protecting | {"spec": protecting["spec"] | {"template": {"spec": own}}})
    tenants.shows("Reconciled", ready=2)

    tenants.leave("a")
    asked = tenants.shows("PruneHeld", "deletionProtection")["heldRemovals"]
    tenants.ask("approve-prune")
    cluster.wait_until(tenants.ref, lambda live: live["status"]["heldRemovals"] != asked)
    leaver = tenants.instance("a")
    assert tenants.are_intact([leaver])

    cluster.patch(leaver, {"spec": {"deletionProtection": False}})
    tenants.edit(removal=AT_ONCE)
    cluster.wait_gone(leaver)
